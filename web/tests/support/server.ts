import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const ADMIN_TOKEN = "an-admin-token-for-the-browser-tests";

/** Runs `consort serve` on a new folder, with nothing of this process's environment. */
export async function serve(doubleUrl: string, settings: Record<string, string>) {
  const binary = process.env.CONSORT_BIN;
  if (!binary) throw new Error("Set CONSORT_BIN to the path of the consort binary.");
  const folder = await mkdtemp(join(tmpdir(), "consort-web-"));
  const child = spawn(binary, ["serve", "--port", "0", "--data-dir", folder], {
    env: {
      AWS_ACCESS_KEY_ID: "dummy",
      AWS_SECRET_ACCESS_KEY: "dummy",
      AWS_EC2_METADATA_DISABLED: "true",
      CONSORT_ADMIN_TOKEN: ADMIN_TOKEN,
      CONSORT_EMBEDDING_MODEL: "none",
      CONSORT_MODEL: "openai:test",
      CONSORT_WEB_SEARCH_URL: doubleUrl,
      OPENAI_API_KEY: "dummy",
      OPENAI_BASE_URL: doubleUrl,
      ...settings,
    },
  });
  let log = "";
  child.stderr.on("data", (text) => {
    log += text;
  });
  const exited = once(child, "exit");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited]);
  const url = /http:\/\/[\d.:]+/.exec(line)?.[0];
  if (!url) throw new Error(`Consort did not start.\n${log}`);
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(folder, { recursive: true });
  };
  return { url, stop };
}
