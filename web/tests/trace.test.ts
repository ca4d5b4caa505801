import { expect, test } from "./support/fixtures";

test("the trace shows steps as they go, and again after a reload", async ({ app, model, page }) => {
  const steps = page.locator(".step-name");
  await app.open();
  await app.ask("Compare");
  (await model.next()).delegate(
    { id: "a", agent: "research", input: "Spring tides" },
    { id: "b", agent: "research", input: "Neap tides" },
  );
  const first = (await model.next()).say("A false start");
  await expect(app.text).toHaveText("A false start");
  await expect(steps).toHaveText([
    /Orchestrator.*Done/,
    /Web research.*Done/,
    /Web research.*Done/,
    /Summarizer.*Running.*after step 2 \+ 3/,
  ]);
  first.hangUp();
  await model.answer("They follow the Moon [1].");
  await app.answered("Moon");
  await expect(app.text).toHaveText("They follow the Moon 1.");
  await expect(steps.last()).toHaveText(/Done.*\d s.*attempt 2/);
  await expect(page.locator(".totals")).toHaveText(/tokens in.*\$/);

  const live = await page.locator(".timeline").innerText();
  await page.reload();
  await app.button("How this was answered").click();
  await expect(page.locator(".timeline")).toHaveText(live, { useInnerText: true });

  const opening = page.context().waitForEvent("page");
  await app.button("Source 1: Tide").click();
  await expect(await opening).toHaveURL(`${model.url}/wiki/page`);
});

test.describe("with a fallback model", () => {
  test.use({ settings: { CONSORT_FALLBACK_MODELS: "openai:spare" } });

  test("the trace opens by itself to say that it was used, and why", async ({
    app,
    model,
    page,
  }) => {
    await app.open();
    await app.ask("Hello");
    (await model.next()).refuse(401);
    await model.answer("Hello from the spare.");
    await app.answered("spare");
    await expect(page.locator(".timeline .note")).toHaveText("Falling back to openai:spare.");
    await expect(page.locator(".step-error")).toContainText("401");
  });
});

test("deep research is chosen as a mode, and ends in a cited report", async ({
  app,
  model,
  page,
}) => {
  await app.open();
  await page.getByRole("combobox", { name: "Mode", exact: true }).selectOption("deep");
  await app.ask("Tides");
  await model.answer("tides moon");
  await model.answer("DONE");
  expect((await model.answer("They follow the Moon [1].")).prompt).toContain(model.page.extract);
  await expect(page.getByText("They follow the Moon")).toBeVisible();
  await expect(page.locator("main")).toContainText(/Tide(?!s)/);
});
