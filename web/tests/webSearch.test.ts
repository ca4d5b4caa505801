import type { App } from "./support/app";
import { expect, test } from "./support/fixtures";

function picker({ page }: App) {
  return page.getByLabel("Web search");
}

async function edit(app: App, text: string) {
  await app.button("Edit").click();
  await app.page.getByLabel("Edit the question").fill(text);
  await app.page.keyboard.press("Enter");
}

test("“Web: never” goes with an edit, Regenerate, Continue and a retry, and “always” does not", async ({
  app,
  model,
}) => {
  const sendEachWay = async () => {
    const edited = await app.sent(() => edit(app, "Reworded"));
    (await model.next()).say("Cut").end("length");
    const continued = await app.sent(() => app.button("Continue").click());
    await model.answer(" and whole.");
    await app.answered("whole.");
    const regenerated = await app.sent(() => app.button("Regenerate").click());
    (await model.next()).refuse(401);
    const retried = await app.sent(() => app.button("Try again").click());
    await model.answer("At last.");
    await app.answered("At last.");
    const requests = [edited, continued, regenerated, retried];
    for (const request of requests) expect(request).not.toHaveProperty("parentId");
    return requests.map(({ webSearch }) => webSearch);
  };
  await app.begin("First");
  await model.answer("Answered.");
  await app.answered("Answered.");
  await picker(app).selectOption("off");
  expect(await sendEachWay()).toEqual(Array(4).fill(false));
  await picker(app).selectOption("on");
  expect(await sendEachWay()).toEqual(Array(4).fill(undefined));
});

test("an edit keeps the “Web: never” of its question", async ({ app, model }) => {
  await app.open();
  await picker(app).selectOption("off");
  await app.ask("First");
  const first = await model.answer("Answered.");
  await app.answered("Answered.");
  await picker(app).selectOption("auto");
  await edit(app, "Reworded");
  expect((await model.next()).request.tools).toEqual(first.request.tools);
});

test("“Web: never” outlasts a suggestion, reloads, the first question and other tabs", async ({
  app,
  model,
  page,
}) => {
  await app.open();
  const tab = await app.secondTab();
  await picker(app).selectOption("off");
  await tab.box.fill("Typed in another new chat");
  await page.reload();
  await app.button(/^Research/).click();
  expect(await app.sent(() => app.button("Send").click())).toMatchObject({ webSearch: false });
  await model.answer("Answered.");
  await app.answered("Answered.");
  await page.reload();
  await expect(picker(app)).toHaveValue("off");

  await picker(app).selectOption("auto");
  await tab.open(page.url());
  await expect(picker(tab)).toHaveValue("auto");
  await picker(app).selectOption("off");
  await expect(picker(tab)).toHaveValue("off");
  await tab.box.fill("Typed in the same conversation");
  await page.reload();
  await expect(picker(app)).toHaveValue("off");
});
