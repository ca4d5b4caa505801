import { preview } from "vite";

/** Serves a fresh build in place of the embedded one, under the binary's own policy. */
export async function serveSite(consortUrl: string, outDir: string) {
  const name = "content-security-policy";
  const headers = { [name]: String((await fetch(consortUrl)).headers.get(name)) };
  const proxy = { "^/(api|agents|files)\\b": { target: consortUrl, ws: true } };
  const site = await preview({
    configFile: false,
    logLevel: "silent",
    build: { outDir },
    preview: { host: "127.0.0.1", port: 0, headers, proxy },
  });
  return { url: new URL(String(site.resolvedUrls?.local[0])).origin, stop: () => site.close() };
}
