import AxeBuilder from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { file, HANDBOOK } from "./support/app";
import { expect, test } from "./support/fixtures";

const ANSWER = `## Cooling

The kiln cools for **twelve hours** [1]. See the [schedule](https://example.com/).

| Firing | Hours |
|---|--:|
| Bisque | 12 |

\`\`\`python
def is_cool(hours):  # From the handbook.
    return hours >= 12 and print("Open it")
\`\`\``;

/** Checks the screen in both themes. With CONSORT_SCREENSHOTS, it also saves pictures there. */
async function inspect(page: Page, name: string) {
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const folder = process.env.CONSORT_SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png` });
    const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
    const found = violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ target }) => target)}`);
    expect.soft(found, `${name}, ${colorScheme}`).toEqual([]);
  }
  expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBe(0);
}

test("every screen passes axe in both themes", async ({ app, model, page }) => {
  test.slow();
  await app.open();
  await inspect(page, "welcome");
  await app.go("Documents");
  await expect(page.getByText("No documents yet.")).toBeVisible();
  await inspect(page, "no-documents");
  await app.pick("Add documents", HANDBOOK, file("scan.bin", "\0"));
  await expect(page.getByText("Ready")).toBeVisible();
  await expect(page.getByText("Failed")).toBeVisible();
  await inspect(page, "documents");

  await app.go("New chat");
  await app.ask("When can the kiln be opened?");
  (await model.next()).delegate(
    { id: "a", agent: "rag", input: "How long the kiln cools" },
    { id: "b", agent: "code", input: "Write a check for it", dependsOn: ["a"] },
  );
  const call = (await model.next()).say(ANSWER);
  await expect(app.text).toContainText("Open it");
  await inspect(page, "streaming");
  call.end();
  await app.button(/^Source 1/).hover();
  await inspect(page, "citation");
  await app.button(/^Source 1/).click();
  await expect(page.locator("mark")).toBeVisible();
  await inspect(page, "reader");
  await app.button("Close").click();
  await app.ask("And the glaze?");
  (await model.next()).refuse(401);
  await expect(page.getByRole("alert")).toBeVisible();
  await app.button(/^Actions/).click();
  await inspect(page, "error-and-menu");
  await page.keyboard.press("Escape");

  await app.go("Usage");
  await expect(page.getByRole("heading", { name: "Recent calls" })).toBeVisible();
  await inspect(page, "usage");
  await app.go("Settings");
  await inspect(page, "settings");

  await page.getByLabel("Language").selectOption("fa");
  await app.conversations.click();
  await app.button("روند پاسخ").first().click();
  await expect(page.locator(".timeline")).toBeVisible();
  await inspect(page, "persian");
  await page.setViewportSize({ width: 375, height: 740 });
  await inspect(page, "phone");
  await app.button("منو").click();
  await inspect(page, "drawer");
  await app.go("تنظیمات");
  await page.getByLabel("زبان").selectOption("en");
  await app.button("Sign out").click();
  await inspect(page, "confirm");
  await page.getByRole("dialog").getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  await inspect(page, "sign-in");
});

test("a chosen theme overrides the device's and is kept", async ({ app, page }) => {
  await app.open("/settings");
  await page.getByLabel("Theme").selectOption("dark");
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(24, 27, 27)");
});
