import { expect, test } from "./support/fixtures";

test("memories are added, searched, sorted, edited, starred, deleted and restored", async ({
  app,
  page,
}) => {
  const texts = page.locator(".row-text");
  await app.open("/memory");
  for (const text of ["Fires stoneware", "Works weekends", "Sells at markets"])
    await app.remember(text);
  await expect(texts).toHaveText(["Sells at markets", "Works weekends", "Fires stoneware"]);
  await page.getByLabel("Order").selectOption("oldest");
  await expect(texts).toHaveText(["Fires stoneware", "Works weekends", "Sells at markets"]);

  await app.button("Edit: Works weekends").click();
  await page.keyboard.type("Works evenings");
  await page.keyboard.press("Enter");
  await app.button("Favourite: Works evenings").click();
  await expect(app.button("Favourite: Works evenings")).toHaveAttribute("aria-pressed", "true");
  await page.getByLabel("Order").selectOption("value");
  await expect(texts.first()).toHaveText("Works evenings");

  await page.getByLabel("Select all").check();
  await page.getByRole("searchbox").fill("stoneware");
  await expect(texts).toHaveText(["Fires stoneware"]);
  await expect(app.button("Delete 1 selected")).toBeVisible();
  await page.getByRole("searchbox").clear();
  await page.getByLabel("Select: Works evenings").uncheck();
  await app.button("Delete 2 selected").click();
  await expect(texts).toHaveText(["Works evenings"]);
  await app.button("Undo").click();
  await expect(texts).toHaveCount(3);

  await app.button("Delete: Sells at markets").click();
  await expect(texts).toHaveCount(2);
  await page.reload();
  await page.getByRole("combobox", { name: "Show" }).selectOption("deleted");
  await app.button("Restore: Sells at markets").click();
  await expect(page.getByText("can be restored from here")).toBeVisible();
  await page.getByRole("combobox", { name: "Show" }).selectOption("current");
  await expect(texts).toHaveCount(3);
});

test("learning is switched off, and the trace still names the memories used", async ({
  app,
  model,
  page,
}) => {
  const learning = page.getByRole("switch", { name: "Learn automatically" });
  await app.open("/memory");
  await app.remember("Fires stoneware");
  await expect(learning).toBeChecked();
  await learning.click();
  await expect(learning).not.toBeChecked();
  await app.go("New chat");
  await app.ask("Which glaze?");
  await model.answer("Celadon.");
  await app.answered("Celadon.");
  await page.reload();
  await app.button("How this was answered").click();
  await expect(page.getByRole("list", { name: "Memories used" })).toHaveText("Fires stoneware");
  await app.go("Memories used");
  // The use is counted after the answer, with no sign on the page.
  await expect(async () => {
    await page.reload();
    await expect(app.row("Fires stoneware")).toContainText("used 1 time", { timeout: 1_000 });
  }).toPass();
  await expect(learning).not.toBeChecked();
});
