import type { Page, WebSocketRoute } from "@playwright/test";
import { type App, HANDBOOK } from "./support/app";
import { expect, test } from "./support/fixtures";
import { inspect, look } from "./support/inspect";
import type { Model } from "./support/model";

/** Loses every `changed` event on its way to the page. Gives the page's sockets. */
async function loseChanges(page: Page): Promise<WebSocketRoute[]> {
  const sockets: WebSocketRoute[] = [];
  await page.routeWebSocket(/agents/, (socket) => {
    sockets.push(socket);
    socket.connectToServer().onMessage((frame) => {
      if (JSON.parse(String(frame)).type !== "changed") socket.send(frame);
    });
  });
  return sockets;
}

async function answerTwice(app: App, model: Model) {
  await app.begin("First");
  await model.answer("Apples");
  await app.answered("Apples");
  await app.button("Regenerate").click();
  await model.answer("Pears");
  await expect(app.page.locator(".variants")).toHaveText("2 / 2");
}

function idOf({ page }: App): string {
  return String(page.url().split("/").at(-1));
}

async function deleteQuestion(app: App, question: string) {
  const id = await app.page.locator(".question", { hasText: question }).getAttribute("id");
  await app.call("DELETE", `/messages/${id}?conversationId=${idOf(app)}`);
}

test("a question follows the branch on screen, whatever another tab has chosen", async ({
  app,
  model,
  page,
}) => {
  await loseChanges(page);
  await answerTwice(app, model);
  const tab = await app.secondTab();
  await tab.button("Previous version").click();
  await expect(tab.answers).toHaveText(["Apples"]);
  await expect(app.answers).toHaveText(["Pears"]);
  await app.ask("Which?");
  const { prompt } = await model.answer("Those.");
  expect(prompt).toContain("Pears");
  expect(prompt).not.toContain("Apples");
  for (const each of [app, tab]) await expect(each.answers).toHaveText(["Pears", "Those."]);
});

test("a question after a deleted message is refused, and kept for another try", async ({
  app,
  model,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 409/);
  await loseChanges(page);
  await app.open();
  await app.importMessages(4);
  await deleteQuestion(app, "Message 2.");
  await app.box.fill("And then?");
  await app.box.press("Enter");
  await expect(page.getByRole("alert")).toContainText("deleted");
  await expect(app.answers).toHaveText(["Message 1."]);
  await expect(app.box).toHaveValue("And then?");
  await app.box.press("Enter");
  await model.answer("Then this.");
  await expect(app.answers).toHaveText(["Message 1.", "Then this."]);
});

test("a question can follow an answer that failed, or that was stopped before its first word", async ({
  app,
  model,
}) => {
  await app.begin("First");
  (await model.next()).refuse(401);
  await expect(app.button("Try again")).toBeVisible();
  await app.ask("Second");
  await model.next();
  await app.button("Stop").click();
  await expect(app.button("Continue")).toBeVisible();
  await app.ask("Third");
  await model.answer("Heard.");
  await app.answered("Heard.");
});

test("an open conversation follows its variant, title and model", async ({ app, model, page }) => {
  await app.configure({ allowedModels: ["openai:other"] });
  await answerTwice(app, model);
  await expect(app.conversations).toHaveText([model.title]);
  const tab = await app.secondTab();
  await tab.button("Previous version").click();
  await expect(app.answers).toHaveText(["Apples"]);
  await app.call("PATCH", `/conversations/${idOf(app)}`, { title: "Fruit", model: "openai:other" });
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Fruit");
  await expect(page.getByLabel("Model")).toHaveValue("openai:other");
});

test("an edit in progress outlasts a change of variant elsewhere", async ({ app, model, page }) => {
  const editor = page.getByLabel("Edit the question");
  await app.open();
  await app.importMessages(2);
  const original = await page.locator(".question").getAttribute("id");
  await app.button("Edit").click();
  await editor.press("Enter");
  await model.answer("Reworded.");
  await app.answered("Reworded.");
  await app.button("Edit").click();
  await editor.fill("Half written");
  await app.call("PATCH", `/messages/${original}?conversationId=${idOf(app)}`);
  await expect(app.answers).toHaveText(["Message 1."]);
  await expect(editor).toHaveValue("Half written");
});

test("a pair that is deleted elsewhere goes, however far back it is", async ({ app, page }) => {
  await app.open();
  await app.importMessages(90);
  await app.answered("Message 89.");
  await page.getByRole("region", { name: "Messages" }).evaluate((box) => box.scrollTo(0, 0));
  await expect(page.getByRole("article")).toHaveCount(90);
  await deleteQuestion(app, "Message 2.");
  await expect(page.getByRole("article")).toHaveCount(88);
  await expect(page.getByText("Message 3.")).toHaveCount(0);
});

test("a conversation that is deleted elsewhere hands its draft to a new chat", async ({
  app,
  page,
}) => {
  await app.open();
  await app.box.fill("Earlier words");
  await app.importMessages(2);
  await app.answered("Message 1.");
  await app.box.fill("Unsent words");
  await page.getByLabel("Web search").selectOption("off");
  const uploading = app.hold("**/api/documents");
  await app.attach(HANDBOOK);
  await app.call("DELETE", `/conversations/${idOf(app)}`);
  await expect(page).toHaveURL("/");
  await expect(page.getByRole("alert")).toContainText("is now in New chat");
  await expect(app.conversations).toHaveCount(0);
  await expect(app.box).toHaveValue("Earlier words\n\nUnsent words");
  await expect(page.getByLabel("Web search")).toHaveValue("off");
  await (await uploading).continue();
  await expect(app.button("Remove: handbook.md")).toBeVisible();
  await inspect(page, "deleted-elsewhere");
  await app.inPersianOnPhone(() => look(page, "deleted-elsewhere-persian-phone"));
});

test("other tabs' sidebars follow a new, a renamed and a deleted conversation", async ({
  app,
  model,
  page,
}) => {
  await app.open();
  const tab = await app.secondTab("/usage");
  // A tab behind another draws a frame a second, which slows each click.
  await page.bringToFront();
  await app.ask("Hello");
  await model.answer("Hello.");
  await expect(tab.conversations).toHaveText([model.title]);
  await app.chooseAction("Rename");
  await page.keyboard.type("Notes");
  await page.keyboard.press("Enter");
  await expect(tab.conversations).toHaveText(["Notes"]);

  await app.box.fill("Unsent words");
  await app.chooseAction("Delete");
  await expect(page.getByRole("dialog")).toContainText("your unsent draft");
  await app.confirm("Delete");
  await expect(tab.conversations).toHaveCount(0);
  await expect(page).toHaveURL("/");
  for (const each of [app, tab]) await expect(each.page.getByRole("alert")).toHaveCount(0);
  expect(await app.stored()).not.toContain("Unsent");
});

test("a tab catches up when it is shown again, and when its socket is back", async ({
  app,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 404/);
  const show = () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  const sockets = await loseChanges(page);
  await app.open();
  await app.importMessages(4);
  await deleteQuestion(app, "Message 0.");
  await show();
  await expect(app.questions).toHaveText(["Message 2."]);

  await app.call("PATCH", `/conversations/${idOf(app)}`, { title: "Renamed" });
  await app.call("POST", "/conversations", { title: "From a phone" });
  await sockets[0].close();
  await expect(app.conversations).toHaveText(["From a phone", "Renamed"]);

  await app.call("DELETE", `/conversations/${idOf(app)}`);
  await show();
  await expect(page.getByRole("alert")).toContainText("was deleted");
  await expect(app.conversations).toHaveText(["From a phone"]);
});

test("a title reaches the sidebar after its conversation has been left", async ({ app, model }) => {
  let write = () => {};
  model.titleReady = new Promise<void>((resolve) => {
    write = resolve;
  });
  await app.begin("Hello");
  await model.answer("Hello.");
  await app.answered("Hello.");
  await app.go("Usage");
  await expect(app.page.getByRole("heading", { name: "Usage" })).toBeVisible();
  write();
  await expect(app.conversations).toHaveText([model.title]);
});

test("without a socket, the title and another tab's variant still arrive", async ({
  app,
  model,
  page,
}) => {
  await page.routeWebSocket(/agents/, (socket) => socket.close());
  await answerTwice(app, model);
  const tab = await app.secondTab();
  await tab.button("Previous version").click();
  await expect(app.answers).toHaveText(["Apples"]);
  await expect(app.conversations).toHaveText([model.title]);
});
