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
});

test("a guest who signs out stays out, and leaves no draft", async ({ app, page }) => {
  await app.open();
  await app.box.fill("Unsent words");
  await app.go("Settings");
  await app.button("Sign out").click();
  await page.getByRole("dialog").getByRole("button", { name: "Sign out" }).click();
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

test.describe("where guests are not taken", () => {
  test.use({ settings: { CONSORT_ACCESS: "invite" } });

  test("a wrong key is refused with its fix, and the admin token signs in", async ({
    app,
    page,
    expectedErrors,
  }) => {
    expectedErrors.push(/status of 401/);
    const key = page.getByLabel("API key or admin token");
    await page.goto("/");
    await key.fill("wrong");
    await key.press("Enter");
    await expect(page.getByRole("alert")).toContainText("Sign in again");
    await expect(app.button("Continue as a guest")).toBeHidden();
    await key.fill(ADMIN_TOKEN);
    await key.press("Enter");
    await expect(app.box).toBeVisible();
  });
});
