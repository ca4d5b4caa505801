import { test as base, expect, type Page } from "@playwright/test";
import { App } from "./app";
import { Model } from "./model";
import { serve } from "./server";
import { serveSite } from "./site";

interface Fixtures {
  /** Variables for the server, over the usual ones. */
  settings: Record<string, string>;
  model: Model;
  /** Console errors that the test provokes. Any other fails it. */
  expectedErrors: RegExp[];
  errors: string[];
  app: App;
  /** The page in a second browser, which shares nothing with the first. */
  other: App;
}

export { expect };

export const test = base.extend<Fixtures>({
  settings: [{}, { option: true }],
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from it
  expectedErrors: ({}, use) => use([]),
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from it
  model: async ({}, use) => {
    const model = new Model();
    await model.start();
    await use(model);
    model.stop();
  },
  baseURL: async ({ model, settings }, use) => {
    const server = await serve(model.url, settings);
    const folder = process.env.CONSORT_SITE;
    const site = folder ? await serveSite(server.url, folder) : undefined;
    await use((site ?? server).url);
    await site?.stop();
    await server.stop();
  },
  errors: async ({ expectedErrors }, use) => {
    const errors: string[] = [];
    await use(errors);
    expect(errors.filter((text) => !expectedErrors.some((known) => known.test(text)))).toEqual([]);
  },
  app: ({ page, errors }, use) => use(watched(page, errors)),
  other: async ({ browser, errors, baseURL }, use) => {
    const page = await browser.newPage({ baseURL });
    await use(watched(page, errors));
    await page.close();
  },
});

function watched(page: Page, errors: string[]): App {
  page.context().on("console", (line) => line.type() === "error" && errors.push(line.text()));
  page.context().on("weberror", (thrown) => errors.push(String(thrown.error().stack)));
  return new App(page);
}
