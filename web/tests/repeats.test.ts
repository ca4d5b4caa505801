import type { Locator } from "@playwright/test";
import { expect, test } from "./support/fixtures";

/** A double click whose second half comes once the page has answered the first. */
async function doubleClick(control: Locator, answered: () => Promise<unknown>) {
  const { mouse } = control.page();
  await control.click();
  await answered();
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

/** Holds a key, which repeats once the page has answered its first press. */
async function hold(control: Locator, key: string, answered: () => Promise<unknown>) {
  const { keyboard } = control.page();
  await control.focus();
  await keyboard.down(key);
  await answered();
  await keyboard.down(key);
  await keyboard.down(key);
  await keyboard.up(key);
}

test("a double click deletes one memory, and leaves it to be undone", async ({ app, page }) => {
  const texts = page.locator(".row-text");
  await app.open("/memory");
  for (const text of ["Fires stoneware", "Works weekends", "Sells at markets"])
    await app.remember(text);
  let deletions = 0;
  page.on("request", (request) => {
    if (request.url().endsWith("/memories/delete")) deletions++;
  });
  await doubleClick(app.button("Delete: Sells at markets"), () => expect(texts).toHaveCount(2));

  // This time the row is still there for the second click.
  const held = app.hold("**/api/memories/delete");
  await doubleClick(app.button("Delete: Works weekends"), () => held);
  await (await held).continue();
  await expect(texts).toHaveText(["Fires stoneware"]);
  await app.button("Undo").click();
  await expect(texts).toHaveText(["Works weekends", "Fires stoneware"]);
  expect(deletions).toBe(2);
});

test("a secret outlasts a double click, a held Enter and a click outside it", async ({
  app,
  page,
}) => {
  const secret = page.locator(".secret");
  const shown = () => expect(secret).toBeVisible();
  await app.openAsAdmin("/admin/invites");
  await doubleClick(app.button("Make an invite"), shown);
  await page.mouse.click(5, 5);
  expect(await app.secret()).toContain("/join#");
  await hold(page.getByLabel("For whom"), "Enter", shown);
  expect(await app.secret()).toContain("/join#");
  await expect(page.locator(".rows > li")).toHaveCount(2);
});

test("a dialog outlasts the double click that opened it, and closes on a click outside", async ({
  app,
  page,
}) => {
  const dialog = page.getByRole("dialog");
  await app.open("/memory");
  await doubleClick(app.button("Add a memory"), () => expect(dialog).toBeVisible());
  await page.getByLabel("What to remember").fill("Fires stoneware");
  // Selecting text often ends outside the dialog.
  await page.getByLabel("What to remember").hover();
  await page.mouse.down();
  await page.mouse.move(5, 5);
  await page.mouse.up();
  await dialog.click({ position: { x: 8, y: 30 } });
  await expect(dialog).toBeVisible();
  await page.mouse.click(5, 5);
  await expect(dialog).toBeHidden();
});

test("a double click or a held key does not stop the answer that it asked for", async ({
  app,
  model,
  page,
}) => {
  const running = () => expect(app.button("Stop")).toBeVisible();
  await app.open();
  await app.importMessages(2);
  await app.box.fill("By mouse");
  await doubleClick(app.button("Send"), running);
  await model.answer("Whole.");
  await app.answered("Whole.");

  await app.box.fill("By key");
  await hold(app.button("Send"), "Enter", running);
  await app.chooseAction("Rename");
  await page.keyboard.down("Escape");
  await expect(page.getByRole("dialog")).toBeHidden();
  await hold(app.box, "Escape", running);
  await model.answer("Also whole.");
  await app.answered("Also whole.");
  await expect(page.locator(".ending")).toHaveCount(0);
});

test("quick clicks and a held Enter still step through variants", async ({ app, model, page }) => {
  const variants = page.locator(".answer .variants");
  await app.begin("First");
  await model.answer("A");
  for (const [last, next] of ["AB", "BC"]) {
    await app.answered(last);
    await app.button("Regenerate").click();
    await model.answer(next);
  }
  await expect(variants).toHaveText("3 / 3");
  await doubleClick(app.button("Previous version"), () => expect(variants).toHaveText("2 / 3"));
  await expect(variants).toHaveText("1 / 3");
  await hold(app.button("Next version"), "Enter", () => expect(variants).toHaveText("2 / 3"));
  await expect(variants).toHaveText("3 / 3");
});
