import AxeBuilder from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";

export const PHONE = { width: 375, height: 740 };

/** Checks that nothing scrolls sideways. With CONSORT_SCREENSHOTS, it also saves a picture there. */
export async function look(page: Page, name: string) {
  // The page hears of a new viewport at its next frame, and has redrawn by the one after.
  await page.evaluate(async () => {
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
  });
  const folder = process.env.CONSORT_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, animations: "disabled" });
  const spills = await page
    .locator("html, .scroller")
    .evaluateAll((boxes) => boxes.some((box) => box.scrollWidth > box.clientWidth));
  expect.soft(spills, `${name} scrolls sideways`).toBe(false);
}

/** Looks at the screen in both themes, and has axe check it. */
export async function inspect(page: Page, name: string) {
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    await look(page, `${name}-${colorScheme}`);
    const axe = new AxeBuilder({ page }).setLegacyMode();
    // The themes differ only in colour.
    if (colorScheme === "dark") axe.withTags("cat.color").disableRules("color-contrast-enhanced");
    const { violations } = await axe.analyze();
    const found = violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ target }) => target)}`);
    expect.soft(found, `${name}, ${colorScheme}`).toEqual([]);
  }
}
