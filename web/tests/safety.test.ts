import { file } from "./support/app";
import { expect, test } from "./support/fixtures";
import { look } from "./support/inspect";

const SCRIPT = "<img src=x onerror=alert(1)>";

test("script in a message, title, file name or source title stays text", async ({
  app,
  model,
  page,
}) => {
  model.title = SCRIPT;
  model.page = { title: SCRIPT, extract: SCRIPT };
  await app.begin(SCRIPT);
  (await model.next()).delegate({ id: "a", agent: "research", input: SCRIPT });
  const answer = `${SCRIPT}\n\n<script>alert(1)</script>\n\nA <code> ${SCRIPT} cited [cite:1]`;
  await model.answer(answer);
  await app.answered("cited");
  await expect(app.text).toHaveText(answer.replace("[cite:1]", "1").replaceAll("\n", " "), {
    useInnerText: true,
  });
  await expect(app.questions).toHaveText([SCRIPT]);
  await expect(app.conversations).toHaveText([SCRIPT]);
  await app.attach(file(`${SCRIPT}.txt`, SCRIPT));
  await expect(app.button(`Remove: ${SCRIPT}.txt`)).toBeVisible();
  await app.button(`Source 1: ${SCRIPT}`).hover();
  await expect(page.locator(".passage strong")).toHaveText(SCRIPT);
  await expect(page.locator("main img, main script")).toHaveCount(0);
  await app.go("Documents");
  await app.button(`${SCRIPT}.txt`).click();
  await expect(page.locator(".reader")).toHaveText(SCRIPT);
});

test("script in a tool call, a memory, a search result or a key's name stays text", async ({
  app,
  model,
  page,
}) => {
  const staysText = async (selector: string) => {
    await expect(page.locator(selector).first()).toContainText(SCRIPT);
    await expect(page.locator("main img, main script")).toHaveCount(0);
  };
  await app.openAsAdmin("/memory");
  await app.remember(SCRIPT);
  await staysText(".row-text");
  await app.go("New chat");
  await app.chooseMode("agent");
  await app.ask(SCRIPT);
  await app.following();
  (await model.next()).useTool("write_file", { path: SCRIPT, content: SCRIPT });
  await model.answer("Written.");
  await app.answered("Written.");
  await page.locator(".calls button").click();
  for (const selector of [".calls pre", ".workspace"]) await staysText(selector);
  await app.go("Search");
  await page.getByRole("searchbox").fill("onerror");
  await staysText(".excerpt");
  await app.go("Settings");
  await page.getByLabel("Name of the key").fill(SCRIPT);
  await app.button("Make a key").click();
  await app.secret();
  await staysText(".row-text");
});

test("the page's policy allows no inline script and no other origin", async ({ page }) => {
  const policy = (await page.goto("/"))?.headers()["content-security-policy"];
  expect(policy).toContain("default-src 'self'");
  expect(policy).not.toMatch(/unsafe-|https?:|\*/);
});

test("remote images become links, and only sourced markers become citations", async ({
  app,
  model,
}) => {
  await app.begin("Tides");
  (await model.next()).delegate({ id: "a", agent: "research", input: "Tides" });
  await model.answer(
    `Real [cite:1], escaped \\[1\\], code \`a[1]\`. ![chart](${model.url}/c.png) [run](javascript:alert(1))`,
  );
  await app.answered("run");
  await expect(app.text).toHaveText(
    "Real 1, escaped [1], code a[1]. Image not loaded: chart [run](javascript:alert(1))",
  );
  await expect(app.text.getByRole("button")).toHaveCount(1);
  await expect(app.text.getByRole("link")).toHaveText(["Image not loaded: chart"]);
});

test("a formula cannot link, load, log or grow without bound", async ({ app, model, page }) => {
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  const refused = [
    String.raw`\href{${model.url}/bait}{x}`,
    String.raw`\url{${model.url}/bait}`,
    String.raw`\includegraphics{/bait.png}`,
    String.raw`\htmlStyle{position:fixed}{x}`,
    String.raw`\htmlClass{citation}{x}`,
    String.raw`\def\a{\a\a}\a`,
    String.raw`\newcommand{\a}{xx}\a`,
    String.raw`\begin{alignedat}{999999999}a&b\end{alignedat}`,
    String.raw`\begin{aligned\@firstoftwo{at}{}}{999999999}a&b\end{alignedat}`,
    String.raw`\errmessage{x}`,
    `\\frac{${SCRIPT}`,
    `x^${"{".repeat(1_900)}`,
  ].map((tex) => `$$${tex}$$`);
  const drawn = [
    String.raw`\rule{99999em}{99999em}`,
    String.raw`\raisebox{-99999em}{x}\kern{-99999em}y`,
    String.raw`\pmb{x}\fcolorbox{red}{blue}{y}`,
    String.raw`\begin{alignedat}{2}a&b\end{alignedat}`,
    `\\text{${SCRIPT}}`,
  ].map((tex) => `$$${tex}$$`);
  await app.begin("Formulas");
  await model.answer([...refused, ...drawn, "The end."].join("\n\n"));
  await app.answered("The end.");
  await expect(app.text.locator(".katex")).toHaveCount(drawn.length);
  await expect(app.text.locator(".math:not(.typeset)")).toHaveText(refused);
  await expect(app.text.locator("a, img, [href], .citation")).toHaveCount(0);
  expect((await app.text.boundingBox())?.height).toBeLessThan(4_000);
  await look(page, "formulas-unbounded");
  expect(requests.filter((url) => url.includes("bait"))).toEqual([]);
});

test("an answer cannot forge a citation or a formula", async ({ app, model }) => {
  await app.begin("Tides");
  (await model.next()).delegate({ id: "a", agent: "research", input: "Tides" });
  // The second half of U+1F431 is the placeholder of the digit 1.
  const markup = '<cite>[1]</cite> <code> <cite/x>[1] <span/class="math">$x';
  await model.answer(`Real [cite:1] and [&#xDC31;] [\u{1f431}] &#xDD24;x&#xDE24; ${markup} here`);
  await app.answered("here");
  await expect(app.text).toHaveText(`Real 1 and [\ufffd] [\u{1f431}] \ufffdx\ufffd ${markup} here`);
  await expect(app.text.locator("button, cite, .math")).toHaveCount(1);
});
