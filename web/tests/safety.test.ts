import { file } from "./support/app";
import { expect, test } from "./support/fixtures";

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
  const answer = `${SCRIPT}\n\n<script>alert(1)</script>\n\nA <code> ${SCRIPT} cited [1]`;
  await model.answer(answer);
  await app.answered("cited");
  await expect(app.text).toHaveText(answer.replace("[1]", "1").replaceAll("\n", " "), {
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
    `Real [1], escaped \\[1\\], code \`a[1]\`. ![chart](${model.url}/c.png) [run](javascript:alert(1))`,
  );
  await app.answered("run");
  await expect(app.text).toHaveText("Real 1, escaped [1], code a[1]. Image not loaded: chart run");
  await expect(app.text.getByRole("button")).toHaveCount(1);
  await expect(app.text.getByRole("link")).toHaveText(["Image not loaded: chart"]);
});
