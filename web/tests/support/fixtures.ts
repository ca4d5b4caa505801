import { join } from "node:path";
import { type BrowserContext, test as base, expect } from "@playwright/test";
import { App } from "./app";
import { Model } from "./model";
import { serve } from "./server";

interface Fixtures {
  /** Variables for the server, over the usual ones. */
  settings: Record<string, string>;
  model: Model;
  /** Console errors that the test provokes. Any other fails it. */
  expectedErrors: RegExp[];
  app: App;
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
    await use(server.url);
    await server.stop();
  },
  app: async ({ context, page, baseURL, expectedErrors }, use) => {
    const errors: string[] = [];
    context.on("console", (line) => line.type() === "error" && errors.push(line.text()));
    context.on("weberror", (thrown) => errors.push(String(thrown.error().stack)));
    if (process.env.CONSORT_SITE)
      await serveSite(context, String(baseURL), process.env.CONSORT_SITE);
    await use(new App(page));
    expect(errors.filter((text) => !expectedErrors.some((known) => known.test(text)))).toEqual([]);
  },
});

/** Serves a fresh build in place of the embedded one, under the binary's own policy. */
async function serveSite(context: BrowserContext, origin: string, folder: string) {
  const name = "content-security-policy";
  const headers = { [name]: String((await fetch(origin)).headers.get(name)) };
  // Chromium does not count a page that a route fulfilled as being on loopback.
  await context.grantPermissions(["local-network-access"]);
  await context.route(
    (url) => url.origin === origin && !/^\/(api|files)\b/.test(url.pathname),
    (route) => {
      const { pathname } = new URL(route.request().url());
      const path = join(folder, pathname.includes(".") ? pathname : "index.html");
      return route.fulfill({ path, headers });
    },
  );
}
