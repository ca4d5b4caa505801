import type { Page, Route } from "@playwright/test";
import { file } from "./support/app";
import { expect, test } from "./support/fixtures";
import { inspect, look } from "./support/inspect";

function notes(count: number) {
  return Array.from({ length: count }, (_, at) => file(`note-${at}.txt`, `Note number ${at}.`));
}

function listed(page: Page) {
  return page.getByRole("list", { name: "Uploads" }).getByRole("listitem");
}

/** Hands each upload of a document to `handle`, and lets the list's own requests through. */
function onUpload(page: Page, handle: (route: Route) => unknown) {
  return page.route("**/api/documents", (route) =>
    route.request().method() === "POST" ? handle(route) : route.continue(),
  );
}

for (const { place, path, button, arrived } of [
  { place: "library", path: "/documents", button: "Add documents", arrived: ".rows > li" },
  { place: "composer", path: "/", button: "Attach images or documents", arrived: ".chip" },
]) {
  test(`files over the rate limit wait in the ${place}, and go on from another screen`, async ({
    app,
    page,
    expectedErrors,
  }) => {
    expectedErrors.push(/status of 429/);
    await page.clock.install();
    await app.open(path);
    await app.pick(button, file("first.txt", "The first."));
    await expect(page.locator(arrived)).toHaveCount(1);
    // No new minute lifts a limit of 0, so the test does not depend on when it runs.
    await app.configure({ limits: { uploadsPerMinute: 0 } });
    await app.pick(button, ...notes(8));
    await expect(page.getByText("Waiting for the upload limit.")).toBeVisible();
    await expect(listed(page)).toHaveText(Array(8).fill(/Waiting/));
    await look(page, `uploads-waiting-${place}`);

    await app.go("Usage");
    await app.configure({ limits: { uploadsPerMinute: null } });
    await page.clock.fastForward("01:01");
    await page.goBack();
    await expect(page.locator(arrived)).toHaveCount(9);
    await expect(listed(page)).toHaveCount(0);
  });

  test(`every failure stays in the ${place} until it is retried or dismissed`, async ({
    app,
    page,
    expectedErrors,
  }) => {
    expectedErrors.push(/ERR_FAILED/);
    let reachable = false;
    await onUpload(page, (route) => (reachable ? route.continue() : route.abort()));
    await app.open(path);
    await app.pick(button, ...notes(7));
    const failures = notes(7).map(({ name }) => new RegExp(`${name}.*could not be reached`));
    await expect(listed(page)).toHaveText(failures);
    await app.go("Usage");
    await page.goBack();
    await expect(listed(page)).toHaveText(failures);
    await inspect(page, `uploads-failed-${place}`);

    reachable = true;
    await app.button("Dismiss: note-0.txt").click();
    await app.button("Try again: note-1.txt").click();
    await expect(page.locator(arrived)).toHaveText([/note-1/]);
    await app.button("Try all again").click();
    await expect(page.locator(arrived)).toHaveCount(6);
    await expect(listed(page)).toHaveCount(0);

    reachable = false;
    await app.pick(button, ...notes(3));
    await app.inPersianOnPhone(() => look(page, `uploads-failed-${place}-persian-phone`));
  });
}

test("three files go at a time, an attachment goes first, and leaving warns", async ({
  app,
  page,
}) => {
  const held: Route[] = [];
  await onUpload(page, (route) => held.push(route));
  await app.open("/documents");
  await app.pick("Add documents", ...notes(6));
  await expect(page.getByRole("progressbar", { name: "Uploading" })).toHaveCount(3);
  await expect.poll(() => held.length).toBe(3);

  const asked = page.waitForEvent("dialog");
  await page.close({ runBeforeUnload: true });
  const warning = await asked;
  expect(warning.type()).toBe("beforeunload");
  await warning.dismiss();

  await app.go("New chat");
  await app.attach(file("urgent.txt", "Read this first."));
  await app.box.fill("What is it?");
  await expect(app.button("Send")).toBeDisabled();
  await held[0].continue();
  await expect(page.getByRole("progressbar", { name: "Uploading" })).toBeVisible();
  await app.button("Cancel: urgent.txt").click();
  await expect(app.button("Send")).toBeEnabled();
  await app.go("Documents");
  await app.button("Cancel all").click();
  await expect(listed(page)).toHaveCount(0);

  const closed = page.waitForEvent("close");
  page.on("dialog", (dialog) => expect(dialog.type()).not.toBe("beforeunload"));
  await page.close({ runBeforeUnload: true });
  await closed;
});

test("every conversation that fails to import is named", async ({ app, page }) => {
  await app.open();
  await app.pick("Import a conversation", ...notes(5));
  await expect(page.getByRole("alert")).toHaveText(
    [4, 3, 2, 1, 0].map((at) => new RegExp(`note-${at}.txt: That file is not a conversation`)),
  );
  await inspect(page, "alerts");
});
