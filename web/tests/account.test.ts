import { PASSWORD } from "./support/app";
import { expect, test } from "./support/fixtures";
import { ADMIN_TOKEN } from "./support/server";

test("instructions reach the model, and usage counts against the budget", async ({
  app,
  model,
  page,
}) => {
  await app.open("/settings");
  await page.getByRole("textbox", { name: "Instructions" }).fill("Use metric units.");
  await app.button("Save").click();
  await expect(page.getByText("Saved")).toBeVisible();
  await page.keyboard.press("Control+Shift+O");
  await app.ask("How far?");
  expect((await model.answer("Far.")).prompt).toContain("Use metric units.");
  await expect(app.conversations).toHaveText([model.title]);
  await app.go("Usage");
  // The answer, the title and the search for facts, which ends with no sign on the page.
  await expect(async () => {
    await page.reload();
    await expect(page.getByText("450 of 100,000 tokens")).toBeVisible({ timeout: 1_000 });
  }).toPass();
  const days = page.getByRole("list", { name: "By day" }).getByRole("listitem");
  await expect(days).toHaveCount(30);
  await expect(days.last()).toContainText("450");
  await expect(days.last()).toHaveCSS("--height", "0.45%");
  await app.button("Cost").click();
  await expect(page.locator(".ceiling")).toHaveText("Daily budget: $5.00");
});

test("a guest who signs out stays out, and leaves no draft", async ({ app, page }) => {
  await app.open();
  await app.box.fill("Unsent words");
  await app.go("Settings");
  await app.button("Sign out").click();
  await app.confirm("Sign out");
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("Unsent");
  await app.button("Continue as a guest").click();
  await expect(app.box).toBeEmpty();
});

test("Persian turns the page round, and each message keeps its own direction", async ({
  app,
  model,
  page,
}) => {
  await app.open("/settings");
  await page.getByLabel("Language").selectOption("fa");
  await app.open();
  await expect(page.locator("html")).toHaveAttribute("dir", "rtl");
  await app.ask("What is Rust?");
  await model.answer("Rust یک زبان برنامه‌نویسی است.");
  await expect(app.questions).toHaveCSS("direction", "ltr");
  await expect(app.text.locator("p")).toHaveCSS("direction", "rtl");
  await expect(app.button("پاسخ دوباره")).toBeVisible();
});

test("a guest who signs up keeps their data, and logs in elsewhere by a link", async ({
  app,
  other,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 401/);
  await app.open();
  await app.importMessages(2);
  const link = page.url();
  await app.go("Sign up");
  await app.giveCredentials("potter");
  await expect(app.conversations).toHaveCount(1);
  await expect(page.getByRole("link", { name: "Sign up" })).toBeHidden();

  await other.open("/settings");
  await other.go("Sign in");
  await other.giveCredentials("potter", "not the password");
  await expect(other.page.getByRole("alert")).toContainText("An admin can reset a password.");
  await expect(other.page.getByRole("link", { name: "Back to the chat" })).toBeVisible();
  await other.giveCredentials("Potter");
  await expect(other.conversations).toHaveCount(1);

  await app.go("Settings");
  await app.button("Sign out everywhere").click();
  await expect(page.getByLabel("Username")).toBeVisible();
  await other.page.goto(link);
  await expect(other.page.getByText("Your session has ended.")).toBeVisible();
  await other.giveCredentials("potter");
  await expect(other.answers).toHaveText(["Message 1."]);
});

test("a user changes their password, makes and revokes a key, and deletes the account", async ({
  app,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 40[13]/);
  const next = "another set of words";
  await app.signUp("potter");
  await app.go("Settings");
  await page.getByLabel("Name of the key").fill("Scripts");
  await app.button("Make a key").click();
  const key = await app.secret();
  expect(await app.statusWith(key)).toBe(200);
  await app.button("Revoke: Scripts").click();
  await app.confirm("Revoke");
  await expect(page.getByText("No keys yet.")).toBeVisible();
  expect(await app.statusWith(key)).toBe(401);

  await page.getByLabel("Present password").fill("not the password");
  await page.getByLabel("New password").fill(next);
  await app.button("Change the password").click();
  await expect(page.getByRole("alert")).toContainText("wrong");
  await page.getByLabel("Present password").fill(PASSWORD);
  await app.button("Change the password").click();
  await expect(page.getByText("Changed.")).toBeVisible();
  await expect(page.getByLabel("New password")).toBeEmpty();
  await app.button("Sign out").click();
  await app.giveCredentials("potter", next);

  await app.go("Settings");
  await app.button("Delete the account").click();
  await app.confirm("Delete");
  await app.giveCredentials("potter", next);
  await expect(page.getByRole("alert")).toContainText("The username or the password is wrong.");
});

test.describe("where guests are not taken", () => {
  test.use({ settings: { CONSORT_ACCESS: "invite" } });

  test("a wrong key is refused with its fix, and the admin token signs in", async ({
    app,
    page,
    expectedErrors,
  }) => {
    expectedErrors.push(/status of 401/);
    await app.signInWithKey("wrong");
    await expect(page.getByRole("alert")).toContainText("Sign in again");
    await expect(app.button("Continue as a guest")).toBeHidden();
    await app.signInWithKey(ADMIN_TOKEN);
    await expect(app.box).toBeVisible();
  });
});
