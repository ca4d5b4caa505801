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
  await app.open();
  await app.ask(SCRIPT);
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

test("remote images become links, and only sourced markers become citations", async ({
  app,
  model,
}) => {
  await app.open();
  await app.ask("Tides");
  (await model.next()).delegate({ id: "a", agent: "research", input: "Tides" });
  await model.answer(
    `Real [1], escaped \\[1\\], code \`a[1]\`. ![chart](${model.url}/c.png) [run](javascript:alert(1))`,
  );
  await app.answered("run");
  await expect(app.text).toHaveText("Real 1, escaped [1], code a[1]. Image not loaded: chart run");
  await expect(app.text.getByRole("button")).toHaveCount(1);
  await expect(app.text.getByRole("link")).toHaveText(["Image not loaded: chart"]);
});
