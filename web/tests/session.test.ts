import { type App, HANDBOOK } from "./support/app";
import { expect, test } from "./support/fixtures";
import { inspect, look, PHONE } from "./support/inspect";

async function leaveDraft(app: App) {
  await app.signUp("potter");
  await app.box.fill("Unsent words");
  expect(await app.stored()).toMatch(/Unsent/);
}

for (const [button, warning] of [
  ["Sign out", "the server was not told"],
  ["Sign out everywhere", "You were not signed out everywhere."],
]) {
  test(`“${button}” while offline forgets the user, and says what was not done`, async ({
    app,
    page,
    context,
    expectedErrors,
  }) => {
    expectedErrors.push(/ERR_INTERNET_DISCONNECTED/);
    await leaveDraft(app);
    await app.go("Settings");
    await expect(page.getByText("No keys yet.")).toBeVisible();
    await context.setOffline(true);
    await app.button(button).click();
    await expect(page.getByRole("alert")).toContainText(warning);
    await expect(page.getByRole("alert")).toContainText("could not be reached");
    expect(await app.stored()).not.toMatch(/token|draft/);
    await context.setOffline(false);
    await inspect(page, `offline-${button}`);
    await app.button("Sign in").click();
    await expect(page.getByLabel("Username")).toBeVisible();
  });
}

test("signing out forgets the user in every tab before the server has answered", async ({
  app,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 502/);
  await leaveDraft(app);
  const tab = await app.secondTab();
  await app.go("Settings");
  const held = app.hold("**/api/session?*");
  await page.getByLabel("Language").selectOption("fa");
  await page.setViewportSize(PHONE);
  await app.button("خروج از همهٔ دستگاه‌ها").click();
  const request = await held;
  await expect(tab.page.locator("[name=username]")).toBeVisible();
  expect(await app.stored()).not.toMatch(/token|draft/);
  await request.fulfill({ status: 502 });
  await expect(page.getByRole("alert")).toContainText("502");
  await look(page, "not-signed-out-persian-phone");
});

test("deleting the account leaves no draft", async ({ app, page }) => {
  await leaveDraft(app);
  await app.go("Settings");
  await app.button("Delete the account").click();
  await app.confirm("Delete");
  await expect(page.getByLabel("Username")).toBeVisible();
  expect(await app.stored()).not.toMatch(/token|draft/);
});

test("a draft outlasts a lapsed session for its writer, and for nobody else", async ({
  app,
  other,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 401/);
  const lapseAndEnterAs = async (username: string) => {
    await app.lapse();
    await page.reload();
    await expect(page.getByText("Your session has ended.")).toBeVisible();
    await app.giveCredentials(username);
  };
  await other.signUp("glazer");
  await leaveDraft(app);
  await lapseAndEnterAs("potter");
  await expect(app.box).toHaveValue("Unsent words");
  await lapseAndEnterAs("glazer");
  await expect(app.box).toBeEmpty();
  expect(await app.stored()).not.toMatch(/draft/);
});

test("the admin token has no sessions to end, and is only forgotten", async ({ app, page }) => {
  await app.openAsAdmin("/admin/users");
  await app.button("Actions: The admin token").click();
  await expect(page.getByRole("menuitem")).toHaveText(["Set budgets", "Show activity"]);
  await app.open("/settings");
  await expect(app.button("Sign out")).toBeVisible();
  await expect(app.button("Sign out everywhere")).toBeHidden();
  await app.button("Sign out").click();
  await expect(page.getByLabel("Username")).toBeVisible();
  expect(await app.stored()).not.toMatch(/token/);
});

test("a guest who logs in to an account that exists brings their data and their draft", async ({
  app,
  other,
  page,
}) => {
  await other.signUp("potter");
  await other.importMessages(2);
  await app.open("/memory");
  await app.remember("Fires stoneware");
  await app.importMessages(4);
  await app.go("New chat");
  await app.attach(HANDBOOK);
  await expect(app.button("Remove: handbook.md")).toBeVisible();
  await app.box.fill("Unsent words");
  await page.goto("/login");
  await expect(page.getByText("come with you")).toBeVisible();
  await app.button("Use a key instead").click();
  await expect(page.getByText("stays behind")).toBeVisible();
  await look(page, "guest-login");
  await page.clock.install();
  await app.giveCredentials("potter");
  await expect(app.box).toHaveValue("Unsent words");
  await expect(app.conversations).toHaveCount(2);
  // This stands for the part of a large move that arrives after the reply.
  await app.call("POST", "/conversations", { title: "Late" });
  await page.clock.fastForward("00:15");
  await expect(app.conversations).toHaveCount(3);
  await app.go("Documents");
  await expect(app.row("handbook.md")).toBeVisible();
  await app.go("Memory");
  await expect(app.row("Fires stoneware")).toBeVisible();
});
