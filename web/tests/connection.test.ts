import type { Page, WebSocketRoute } from "@playwright/test";
import { App } from "./support/app";
import { expect, test } from "./support/fixtures";

/** Puts `relay` between the server and the page, for the frames that the server sends. */
function intercept(page: Page, relay: (frame: string, socket: WebSocketRoute) => void) {
  return page.routeWebSocket(/agents/, (socket) => {
    socket.connectToServer().onMessage((frame) => relay(String(frame), socket));
  });
}

test("a reload mid-answer and a second tab both end with the whole text", async ({
  app,
  model,
  page,
  context,
}) => {
  await app.begin("Tell me");
  const call = (await model.next()).say("Before");
  await expect(app.text).toHaveText("Before");
  await page.reload();
  const other = new App(await context.newPage());
  await other.open(page.url());
  for (const tab of [app, other]) await expect(tab.text).toHaveText("Before");
  call.say(" and after.").end();
  await other.answered("after.");
  await other.ask("Again");
  await model.answer("Twice.");
  for (const tab of [app, other]) {
    await expect(tab.questions).toHaveText(["Tell me", "Again"]);
    await expect(tab.answers).toHaveText(["Before and after.", "Twice."]);
  }
});

test("events that come twice, or are lost, leave the text right", async ({ app, model, page }) => {
  const lost = { frame: "" };
  await intercept(page, (frame, socket) => {
    if (!lost.frame && frame.includes('"text":" two"')) lost.frame = frame;
    else for (const copy of [frame, frame]) socket.send(copy);
  });
  await app.begin("Count");
  const call = (await model.next()).say("one");
  await expect(app.text).toHaveText("one");
  call.say(" two");
  await expect.poll(() => lost.frame).not.toBe("");
  call.say(" three");
  await expect(app.text).toHaveText("one two three");
});

test("an idle socket is pinged, and a lost one is opened again", async ({ app, model, page }) => {
  const sockets = new Set<WebSocketRoute>();
  const frames: string[] = [];
  await intercept(page, (frame, socket) => {
    sockets.add(socket);
    frames.push(JSON.parse(frame).type);
    socket.send(frame);
  });
  await page.clock.install();
  await app.open();
  await app.importMessages(2);
  await app.answered("Message 1.");
  await page.clock.fastForward("04:00");
  await expect.poll(() => frames).toContain("pong");

  await app.ask("Go on");
  const call = (await model.next()).say("Cut");
  await expect(app.text).toHaveText("Cut");
  await [...sockets][0].close();
  await expect.poll(() => sockets.size).toBe(2);
  call.say(" and mended.");
  await expect(app.text).toHaveText("Cut and mended.");
});

test("where sockets are blocked, answers stream over SSE", async ({ app, model, page }) => {
  await page.routeWebSocket(/agents/, (socket) => socket.close());
  await app.begin("Hello");
  const call = (await model.next()).say("By");
  await expect(app.text).toHaveText("By");
  await page.reload();
  await expect(app.text).toHaveText("By");
  call.say(" stream.").end();
  await app.answered("By stream.");
  await app.ask("More");
  (await model.next()).say("Still");
  await expect(app.text).toHaveText("Still");
  await app.button("Stop").click();
  await expect(app.button("Continue")).toBeVisible();
});

test("a question whose acceptance is lost is not asked twice", async ({
  app,
  model,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/ERR_FAILED/);
  await app.open();
  await page.route("**/api/chat", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await app.box.fill("Once");
  await app.box.press("Enter");
  await expect(page.getByRole("alert")).toContainText("Check your connection.");
  await model.answer("Heard.");
  await app.answered("Heard.");
  // The retry follows the first try's answer, and must join that try all the same.
  expect(await app.sent(() => app.ask("Once"))).toHaveProperty("parentId");
  await page.reload();
  await expect(app.questions).toHaveText(["Once"]);
});

test("a question and an answer larger than a frame are shown whole", async ({
  app,
  model,
  page,
}) => {
  const question = `${"问".repeat(15_000)}完`;
  const paragraphs = Array.from({ length: 400 }, (_, at) => `${at} ${"word ".repeat(20)}end.`);
  await app.begin(question);
  await model.answer(paragraphs.join("\n\n"));
  await app.answered("399 word");
  for (const again of [() => {}, () => page.reload()]) {
    await again();
    await expect(app.questions).toHaveText([question]);
    await expect(app.text.locator("p")).toHaveText(paragraphs);
  }
});
