import type { App } from "./support/app";
import { test as base, expect } from "./support/fixtures";
import { OpenId } from "./support/provider";

const test = base.extend<{ provider: OpenId; rules: Record<string, string> }>({
  rules: [{}, { option: true }],
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from it
  provider: async ({}, use) => {
    const provider = new OpenId();
    await provider.start();
    await use(provider);
    provider.stop();
  },
  settings: ({ provider, rules }, use) => use({ ...provider.settings, ...rules }),
});

test.beforeEach(({ provider, baseURL }) => provider.admit(String(baseURL)));

async function signOn(app: App, path = "/login") {
  // The provider would otherwise remember who signed in last.
  await app.page.context().clearCookies();
  await app.page.goto(path);
  await app.button("Continue with single sign-on").click();
}

test.describe("with an allowed domain", () => {
  test.use({ rules: { CONSORT_OIDC_DOMAINS: "example.com" } });

  test("sign-on uses PKCE, keeps a guest's data, and knows people by subject", async ({
    app,
    other,
    page,
    provider,
  }) => {
    await app.open();
    await app.importMessages(2);
    const asked = page.waitForRequest(/code_challenge_method=S256/);
    await signOn(app);
    expect(new URL((await asked).url()).searchParams.get("response_type")).toBe("code");
    await expect(app.conversations).toHaveCount(1);
    await app.go("Settings");
    await expect(page.getByText("signed in as first@example.com")).toBeVisible();

    provider.person = { sub: "subject-1", email: "renamed@example.com" };
    await signOn(other);
    await expect(other.conversations).toHaveCount(1);

    provider.person = { sub: "subject-2", email: "first@example.com" };
    await signOn(other);
    await expect(other.page.getByText("Your conversations will be listed here.")).toBeVisible();
  });

  test("a guest who signs on to an account that exists brings their data", async ({
    app,
    other,
    page,
  }) => {
    await signOn(other);
    await other.importMessages(2);
    await app.open("/memory");
    await app.remember("Fires stoneware");
    await app.importMessages(4);
    await page.goto("/login");
    await expect(page.getByText("come with you")).toBeVisible();
    await signOn(app);
    await expect(app.conversations).toHaveCount(2);
    await app.go("Memory");
    await expect(app.row("Fires stoneware")).toBeVisible();
  });

  test("once the session ends, signing on again leads back to the draft", async ({
    app,
    page,
    provider,
    expectedErrors,
  }) => {
    expectedErrors.push(/status of 40[13]/, /WebSocket/);
    await signOn(app);
    await app.importMessages(2);
    await app.answered("Message 1.");
    const address = page.url();
    await app.box.fill("Unsent words");
    await app.lapse();
    await app.box.press("Enter");
    await expect(page.getByText("Your session has ended.")).toBeVisible();

    // The first try is with the wrong account.
    provider.person = { sub: "subject-2", email: "first@example.org" };
    await page.context().clearCookies();
    await app.button("Continue with single sign-on").click();
    await expect(page.getByRole("alert")).toContainText("work account");
    provider.person = { sub: "subject-1", email: "first@example.com" };
    await page.context().clearCookies();
    await app.button("Continue with single sign-on").click();
    await expect(app.box).toHaveValue("Unsent words");
    await expect(page).toHaveURL(address);
    await expect(app.answers).toHaveText(["Message 1."]);
  });

  test("another domain is refused, with what to do", async ({
    app,
    page,
    provider,
    expectedErrors,
  }) => {
    expectedErrors.push(/status of 403/);
    provider.person.email = "first@example.org";
    await signOn(app);
    await expect(page.getByRole("alert")).toContainText("Sign on with your work account.");
    await expect(page).toHaveURL("/login");
    expect(await page.evaluate(() => localStorage.getItem("consort.token"))).toBeNull();
  });
});

test.describe("where people are invited", () => {
  test.use({ rules: { CONSORT_ACCESS: "invite" } });

  test("a first sign-on needs an invite, whose link carries it past the provider", async ({
    app,
    other,
    page,
    expectedErrors,
  }) => {
    expectedErrors.push(/status of 403/);
    await signOn(app);
    await expect(page.getByRole("alert")).toContainText("Ask its admin for an invite.");
    await other.openAsAdmin("/admin/invites");
    await signOn(app, await other.invite("By sign-on"));
    await expect(app.box).toBeVisible();
  });
});
