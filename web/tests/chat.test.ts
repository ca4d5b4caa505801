import { file } from "./support/app";
import { expect, test } from "./support/fixtures";

test("Markdown streams, and its code is coloured and can be copied", async ({
  app,
  model,
  page,
  context,
}) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await app.open();
  await app.button(/^Write code/).click();
  await page.keyboard.press("Enter");
  const call = await model.next();
  expect(call.prompt).toContain("finds duplicate files");
  call.say("Steps:\n\n1. One\n\n2");
  await expect(app.text).toContainText(/One\s+2/);
  call.say(". Two\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n```py\nimport os\n```").end();
  await app.answered("import os");
  await expect(app.text.locator("ol")).toHaveText([/One\s+Two/]);
  await expect(app.text.getByRole("cell")).toHaveText(["1", "2"]);
  await expect(app.text.locator(".hljs-keyword")).toHaveText("import");
  await app.button("Copy code").click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe("import os");
  await expect(app.conversations).toHaveText([model.title]);
});

test("a stopped answer keeps its text and can be continued", async ({ app, model, page }) => {
  await app.begin("Count");
  (await model.next()).say("One, two,");
  await expect(app.text).toHaveText("One, two,");
  await app.button("Stop").click();
  await expect(page.locator(".ending")).toContainText("Stopped.");
  await app.button("Continue").click();
  await model.answer(" three.");
  await app.answered("three.");
  await expect(app.answers).toHaveText(["One, two, three."]);
  await expect(page.locator(".ending")).toBeHidden();
});

test("editing and regenerating make variants, and a pair can be deleted", async ({
  app,
  model,
  page,
}) => {
  await app.begin("First");
  await model.answer("A");
  await app.answered("A");
  await app.button("Regenerate").click();
  await model.answer("B");
  await expect(page.locator(".answer .variants")).toHaveText("2 / 2");
  await app.button("Previous version").click();
  await expect(app.answers).toHaveText(["A"]);

  await app.button("Edit").click();
  await page.getByLabel("Edit the question").fill("Reworded");
  await page.keyboard.press("Enter");
  await model.answer("C");
  await app.answered("C");
  await expect(app.questions).toHaveText(["Reworded"]);
  await expect(page.locator(".question .variants")).toHaveText("2 / 2");
  await app.button("Previous version").click();
  await expect(app.questions).toHaveText(["First"]);

  await app.ask("Second");
  await model.answer("D");
  await app.answered("D");
  await app.button("Delete the question and its answer").first().click();
  await app.button("Delete").click();
  await expect(app.questions).toHaveText(["Second"]);
  await expect(app.answers).toHaveText(["D"]);
});

test("the pickers choose the model, web search and the mode", async ({ app, model, page }) => {
  await app.configure({ allowedModels: ["openai:other"] });
  await app.open();
  await page.getByLabel("Model").selectOption("openai:other");
  await page.getByLabel("Web search").selectOption("off");
  await app.chooseMode("agent");
  const sent = page.waitForRequest("**/api/chat");
  await app.ask("Sort a list");
  expect((await sent).postDataJSON()).toMatchObject({ mode: "agent", webSearch: false });
  expect((await model.answer("Sorted.")).request.model).toBe("other");
  await page.reload();
  await expect(page.getByLabel("Model")).toHaveValue("openai:other");
  const changed = page.waitForResponse((response) => response.request().method() === "PATCH");
  await page.getByLabel("Model").selectOption({ index: 0 });
  await changed;
  await app.ask("And back");
  expect((await model.answer("Back.")).request.model).toBe("test");
});

test("a draft survives a reload and a refusal", async ({ app, page, expectedErrors }) => {
  expectedErrors.push(/status of 400/);
  const long = "x".repeat(32_001);
  await app.open();
  await app.box.fill(long);
  await page.reload();
  await app.button("Send").click();
  await expect(page.getByRole("alert")).toContainText("Shorten the message.");
  await expect(app.box).toHaveValue(long);
});

test("Enter does not send while it confirms a word, or with Shift", async ({ app, model }) => {
  await app.open();
  await app.box.fill("日本");
  await app.box.dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await app.box.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  await app.box.press("Shift+Enter");
  await app.box.pressSequentially("語");
  await app.box.press("Enter");
  expect((await model.next()).prompt).toContain("日本\\n語");
});

test("a failed run shows its fix, also after a reload, and can be retried", async ({
  app,
  model,
  page,
}) => {
  await app.begin("Hello");
  (await model.next()).refuse(401);
  await expect(page.locator(".answer .fix")).toContainText("OPENAI_API_KEY");
  await page.reload();
  await expect(page.locator(".answer .fix")).toContainText("OPENAI_API_KEY");
  await app.button("Try again").click();
  await model.answer("Hello again.");
  await app.answered("Hello again.");
});

test("the page follows an answer only while the reader is at the end", async ({
  app,
  model,
  page,
}) => {
  const lines = (name: string) => `${"A line.\n\n".repeat(40)}${name}\n\n`;
  await app.begin("Go on");
  const call = (await model.next()).say(lines("First mark"));
  await expect(page.getByText("First mark")).toBeInViewport();
  await page.getByText("First mark").hover();
  await page.mouse.wheel(0, -5_000);
  await expect(app.questions).toBeInViewport();
  call.say(lines("Second mark"));
  await expect(app.text).toContainText("Second mark");
  await expect(app.questions).toBeInViewport();
  await app.button("Go to the latest message").click();
  call.say(lines("Third mark"));
  await expect(page.getByText("Third mark")).toBeInViewport();
});

test("a long conversation opens at its end and pages back in place", async ({ app, page }) => {
  await app.open();
  await app.importMessages(90);
  await expect(page.getByText("Message 89.")).toBeInViewport();
  const first = await app.questions.first().innerText();
  await page.getByRole("region", { name: "Messages" }).evaluate((box) => box.scrollTo(0, 0));
  await expect(page.getByRole("article")).toHaveCount(90);
  await expect(page.getByText(first)).toBeInViewport();
});

test("a conversation is renamed, exported, deleted and imported", async ({ app, model, page }) => {
  await app.begin("Keep this");
  await model.answer("Kept.");
  await expect(app.conversations).toHaveText([model.title]);
  await app.chooseAction("Rename");
  await page.keyboard.type("Notes");
  await page.keyboard.press("Enter");
  await expect(app.conversations).toHaveText(["Notes"]);

  const saved = await app.saved(() => app.chooseAction("Export as JSON"));
  expect(saved.name).toBe("Notes.json");
  await app.chooseAction("Delete");
  await app.button("Delete").click();
  await expect(app.conversations).toHaveCount(0);

  await app.pick("Import a conversation", file("other.json", "[]"));
  await expect(page.getByRole("alert")).toContainText("Export as JSON");
  await app.pick("Import a conversation", file("Notes.json", saved.text));
  await expect(app.conversations).toHaveText(["Notes"]);
  await expect(app.answers).toHaveText(["Kept."]);
});

test("the keyboard alone skips the sidebar, stops an answer and works a menu", async ({
  app,
  model,
  page,
}) => {
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await app.open("/usage");
  await press("Tab", "Enter");
  await expect(page.getByRole("main")).toBeFocused();
  await press("Control+Shift+O");
  await expect(app.box).toBeFocused();
  await press("H", "i", "Enter");
  (await model.next()).say("Hel");
  await expect(app.text).toHaveText("Hel");
  await press("Escape");
  await expect(page.locator(".ending")).toContainText("Stopped.");

  await app.conversations.focus();
  await press("Tab", "Enter");
  await expect(page.getByRole("menuitem", { name: "Rename" })).toBeFocused();
  await press("ArrowUp", "Enter");
  await expect(page.getByRole("dialog")).toContainText("Delete this conversation?");
  await press("Escape");
  await expect(app.button(/^Actions/)).toBeFocused();
});

test("a very long list, table, paragraph and code block lose nothing, streamed or stored", async ({
  app,
  model,
  page,
}) => {
  const numbered = (count: number, word: string) =>
    Array.from({ length: count }, (_, at) => `${word} ${at} is here to fill the line`);
  const [items, cells, sentences] = [
    numbered(400, "Item"),
    numbered(400, "Cell"),
    numbered(400, "Sentence"),
  ];
  const code = numbered(1_400, "  line").join("\n").replaceAll("0 is", "0\n\nis");
  const blocks = [
    items.map((item) => `1. ${item}`).join("\n"),
    `| Head |\n|---|\n${cells.map((cell) => `| ${cell} |`).join("\n")}`,
    sentences.map((sentence) => `Then **a. ${sentence}**.`).join(" "),
    `\`\`\`\n${code}\n\`\`\``,
  ];
  await app.configure({ limits: { maxOutputTokens: 60_000 } });
  await app.begin("Go on");
  const call = await model.next();
  for (const block of blocks) {
    // Most of the block is drawn while it is still open.
    const start = block.slice(0, -1_000);
    call.say(start);
    await expect(app.text).toContainText(String(start.match(/\w+ \d+ is/g)?.at(-1)));
    call.say(`${block.slice(start.length)}\n\n`);
  }
  call.say("## The end").end();
  for (const again of [() => {}, () => page.reload()]) {
    await again();
    await app.answered("The end");
    const texts = (selector: string) => app.text.locator(selector).allTextContents();
    expect(await texts("ol > li")).toEqual(items);
    const lastNumber = (list: HTMLOListElement) => list.start + list.childElementCount - 1;
    expect(await app.text.locator("ol").last().evaluate(lastNumber)).toBe(items.length);
    expect(await texts("td")).toEqual(cells);
    expect(await texts("th")).toEqual(["Head", "Head"]);
    expect(await texts("p > strong")).toEqual(sentences.map((sentence) => `a. ${sentence}`));
    expect(await texts("pre")).toEqual([`${code}\n`]);
  }
});
