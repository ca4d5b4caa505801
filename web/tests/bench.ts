// Prints the page's three speed figures. They depend on the machine, so nothing is asserted of them.
import { setTimeout as pause } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { test } from "./support/fixtures";

const SENTENCE = "The **kiln** cools slowly, and `sensors` report its heat each minute. ";

/** About 250 words of the kinds that answers hold. */
function section(at: number): string {
  return [
    `## Part ${at}`,
    SENTENCE.repeat(8),
    SENTENCE.repeat(8),
    `- ${SENTENCE}\n`.repeat(4),
    `| Hour | Heat |\n|---|---|\n${"| one | high |\n".repeat(6)}`,
    `\`\`\`python\n${"heat = read(sensor) + 1\n".repeat(6)}\`\`\`\n\n`,
  ].join("\n\n");
}

test("script before the first message", async ({ app, page }) => {
  const scripts: Promise<Buffer>[] = [];
  page.on(
    "response",
    (response) => response.url().endsWith(".js") && scripts.push(response.body()),
  );
  await app.open();
  const bytes = (await Promise.all(scripts)).reduce((sum, body) => sum + gzipSync(body).length, 0);
  console.log(`Script: ${(bytes / 1_000).toFixed(1)} KB gzipped (target: under 100)`);
});

test("opening 1,000 messages", async ({ app, page }) => {
  await app.open();
  await app.importMessages(1_000, (at) => (at % 2 ? `${section(at)}Mark ${at}` : "And then?"));
  const times = [];
  for (let round = 0; round < 5; round++) {
    await page.reload({ waitUntil: "commit" });
    const drawn = await page.waitForFunction(
      () => document.querySelector("main")?.textContent?.includes("Mark 999") && performance.now(),
    );
    times.push(Math.round(Number(await drawn.jsonValue())));
  }
  console.log(`Opening, from navigation: ${times.join(", ")} ms (target: under 1,000)`);
});

/** Answers of about 20,000 words. All but the first three are a single block. */
const ANSWERS = {
  sections: Array.from({ length: 84 }, (_, at) => section(at)).join(""),
  citations: `${SENTENCE.repeat(6)}It is logged [cite:1].\n\n`.repeat(290),
  formulas: Array.from(
    { length: 420 },
    (_, at) =>
      `${SENTENCE.repeat(3)}At $t_{${at}}$ it is\n$$\nT = \\frac{${at}}{1 + e^{-kt}}\n$$\n\n`,
  ).join(""),
  paragraph: SENTENCE.repeat(1_820),
  list: `1. ${SENTENCE}\n`.repeat(1_820),
  table: `| Hour | Heat |\n|---|---|\n${`| one | ${SENTENCE} |\n`.repeat(1_670)}`,
  code: `\`\`\`python\n${"heat = read(sensor) + offset(kiln)\n".repeat(4_000)}\`\`\``,
};

for (const [shape, answer] of Object.entries(ANSWERS)) {
  test(`streaming 20,000 words: ${shape}`, async ({ app, model, page, browser }) => {
    const text = `${answer}\n\nThe end.`;
    await app.configure({ limits: { maxOutputTokens: 60_000 } });
    await app.begin("Write at length");
    if (shape === "citations") {
      await app.following();
      (await model.next()).delegate({ id: "a", agent: "research", input: "Kilns" });
    }
    const call = await model.next();
    await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline"] });
    for (let at = 0; at < text.length; at += 200) {
      call.say(text.slice(at, at + 200));
      // The pace of a very fast model.
      await pause(25);
    }
    call.end();
    await page.waitForFunction(() => !document.querySelector("[aria-busy=true]"));
    await page.waitForFunction(() =>
      document.querySelector(".blocks:last-child")?.textContent?.includes("The end."),
    );
    // Its sources make the page draw the answer again.
    if (shape === "citations")
      await page.waitForFunction(() => document.querySelector(".blocks .citation"));
    const { traceEvents } = JSON.parse(String(await browser.stopTracing())) as {
      traceEvents: {
        name: string;
        tid: number;
        dur?: number;
        tdur?: number;
        args?: { name?: string };
      }[];
    };
    const pages = traceEvents
      .filter(({ args }) => args?.name === "CrRendererMain")
      .map(({ tid }) => tid);
    const tasks = traceEvents.filter(({ name, tid }) => name === "RunTask" && pages.includes(tid));
    const longest = (clock: "dur" | "tdur") =>
      Math.round(tasks.reduce((most, task) => Math.max(most, task[clock] ?? 0), 0) / 1_000);
    console.log(
      `Streaming ${text.match(/[a-z]+/gi)?.length} words: the longest of ${tasks.length} tasks took`,
      `${longest("dur")} ms, and at most ${longest("tdur")} ms of processor time (target: under 50)`,
    );
  });
}
