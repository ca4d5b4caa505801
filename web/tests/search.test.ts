import { expect, test } from "./support/fixtures";

test("a search leads to its message, far back in a conversation", async ({ app, page }) => {
  await app.open();
  await app.importMessages(120, (at) =>
    at === 21 ? "Celadon needs reduction." : `Message ${at}.`,
  );
  await page.keyboard.press("Control+K");
  await expect(page.getByRole("searchbox")).toBeFocused();
  await page.keyboard.type("porcelain");
  await expect(page.getByText("No message has these words.")).toBeVisible();
  await page.getByRole("searchbox").fill("celadon");
  await expect(app.row("reduction").locator("mark")).toHaveText("Celadon");
  await app.row("reduction").getByRole("link").click();
  await expect(page.locator("article:focus")).toContainText("Celadon needs reduction.");
  await expect(page.locator("article:focus")).toBeInViewport();
});

test("the history is asked, and its citation opens a message on another branch", async ({
  app,
  model,
  page,
}) => {
  await app.begin("Which glaze?");
  await model.answer("Celadon suits it.");
  await app.answered("Celadon");
  await app.ask("Why?");
  await model.answer("Iron turns green in reduction.");
  await app.answered("Iron");
  await app.button("Regenerate").first().click();
  await model.answer("Tenmoku.");
  await app.answered("Tenmoku.");

  await app.go("Search");
  await page.getByRole("searchbox").fill("reduction");
  await app.button("Ask your history").click();
  expect((await model.answer("It turns iron green [1].")).prompt).toContain("Iron turns green");
  await app.button(/^Source 1/).hover();
  await expect(page.locator(".passage")).toContainText("Iron turns green");
  await app.button(/^Source 1/).click();
  await expect(app.answers).toHaveText(["Celadon suits it.", "Iron turns green in reduction."]);
  await page.goBack();
  await expect(page.getByText("It turns iron green")).toBeVisible();
});
