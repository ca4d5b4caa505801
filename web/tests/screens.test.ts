import { type App, file, HANDBOOK } from "./support/app";
import { expect, test } from "./support/fixtures";
import { inspect, look, PHONE } from "./support/inspect";

const ANSWER = `## Cooling

The kiln cools for **twelve hours** [1]. See the [schedule](https://example.com/).

| Firing | Hours |
|---|--:|
| Bisque | 12 |

\`\`\`python
def is_cool(hours):  # From the handbook.
    return hours >= 12 and print("Open it")
\`\`\``;

/** Opens each address, waits for its selector, and inspects it. Then again in Persian, on a phone. */
async function tour(app: App, screens: Record<string, string>) {
  const { page } = app;
  const visit = async (check: typeof look, suffix: string) => {
    for (const [path, ready] of Object.entries(screens)) {
      await page.goto(`/${path}`);
      await expect(page.locator(ready).first()).toBeVisible();
      await check(page, path.replace("/", "-") + suffix);
    }
  };
  await visit(inspect, "");
  await app.open("/settings");
  await page.getByLabel("Language").selectOption("fa");
  await page.setViewportSize(PHONE);
  await visit(look, "-persian-phone");
}

test("the chat and the library pass axe in both themes", async ({ app, model, page }) => {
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

  await page.getByLabel("Language").selectOption("fa");
  await app.conversations.click();
  await app.button("روند پاسخ").first().click();
  await expect(page.locator(".timeline")).toBeVisible();
  await inspect(page, "persian");
  await page.setViewportSize(PHONE);
  await inspect(page, "phone");
  await app.button("منو").click();
  await inspect(page, "drawer");
  await app.go("تنظیمات");
  await page.getByLabel("زبان").selectOption("en");
  await app.button("Sign out").click();
  await inspect(page, "confirm");
  await app.confirm("Sign out");
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  await inspect(page, "sign-in");
});

test("tool calls, research, search and memory pass axe in both themes", async ({
  app,
  model,
  page,
}) => {
  test.slow();
  await app.open("/memory");
  await expect(page.getByText("Nothing yet.")).toBeVisible();
  await inspect(page, "no-memories");
  for (const text of ["Fires stoneware to cone 10", "Prefers metric units", "Sells at markets"])
    await app.remember(text);
  await app.button("Favourite: Prefers metric units").click();
  await app.button("Delete: Sells at markets").click();
  await page.getByLabel("Select: Prefers metric units").check();
  await inspect(page, "memory-undo");

  await app.go("New chat");
  await app.ask("Total the kiln's hours");
  await app.following();
  (await model.next()).delegate({ id: "a", agent: "code", input: "Add up the firing hours" });
  (await model.next()).useTool("shell_exec", { command: "echo $((12 + 9)) | tee total.txt" });
  await model.answer("The kiln ran for **21 hours**.");
  await app.answered("21 hours");
  await page.locator(".calls button").click();
  await inspect(page, "tools");
  await app.go("New chat");
  await app.chooseMode("deep");
  await app.ask("What makes the tides?");
  await model.answer("tides moon");
  await model.answer("DONE");
  await model.answer("# Tides\n\nThey follow the Moon [1].");
  await app.answered("Moon");
  await inspect(page, "research");

  await app.go("Search");
  await page.getByRole("searchbox").fill("kiln hours");
  await app.button("Ask your history").click();
  await model.answer("It ran for 21 hours [1].");
  await expect(app.button(/^Source 1/)).toBeVisible();
  await expect(page.locator(".excerpt").first()).toBeVisible();
  await inspect(page, "search-answer");
  await tour(app, { search: ".search", memory: ".rows", usage: ".figures", signup: ".form" });
});

test("the account and admin screens pass axe in both themes", async ({
  app,
  other,
  model,
  page,
}) => {
  test.slow();
  await app.openAsAdmin("/admin/invites");
  await app.invite("The evening class");
  await page.getByRole("combobox", { name: "Role" }).selectOption("admin");
  const link = await app.invite("The studio's manager");
  await app.signUp("manager", link);
  await other.open();
  await app.pick("Attach images or documents", HANDBOOK);
  await app.ask("Hello");
  await model.answer("Hello.");
  await app.go("Settings");
  await page.getByLabel("Name of the key").fill("Nightly report");
  await app.button("Make a key").click();
  await expect(page.locator(".secret")).toBeVisible();
  await inspect(page, "secret");
  await tour(app, {
    settings: ".rows",
    documents: ".rows",
    "admin/users": ".rows",
    "admin/invites": ".rows",
    "admin/keys": ".rows",
    "admin/spend": ".figures",
    "admin/config": ".config",
    "admin/health": ".empty",
    "admin/audit": ".rows",
  });
});

test("a screen says that it is loading, says why it failed, and tries again", async ({
  app,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/ERR_FAILED/);
  const held = app.hold("**/api/memories?*");
  await app.open("/memory");
  const request = await held;
  await expect(page.locator("main .loading")).toHaveCSS("opacity", "1");
  await inspect(page, "loading");
  await request.abort();
  await expect(page.getByRole("alert")).toContainText("Check your connection.");
  await inspect(page, "failed");
  await app.button("Try again").click();
  await expect(page.getByText("Nothing yet.")).toBeVisible();
});

test("a chosen theme overrides the device's and is kept", async ({ app, page }) => {
  await app.open("/settings");
  await page.getByLabel("Theme").selectOption("dark");
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(24, 27, 27)");
});
