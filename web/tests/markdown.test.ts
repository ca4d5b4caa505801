import type { Locator } from "@playwright/test";
import { type App, file } from "./support/app";
import { expect, test } from "./support/fixtures";
import { inspect } from "./support/inspect";
import type { Model } from "./support/model";

const raw = String.raw;

/** An answer's structure in short: its tags without attributes, `⟨tex⟩` inline and `⟪tex⟫` displayed. */
function outlines(answers: Locator): Promise<string[]> {
  return answers.evaluateAll((roots) => {
    const outline = (node: Node): string => {
      if (!(node instanceof Element)) return node.textContent?.replaceAll("\n", "") ?? "";
      if (node.matches(".code-bar")) return "";
      if (node.matches(".citation")) return `‹${node.textContent}›`;
      if (node.matches("br")) return "<br>";
      if (node.matches(".typeset")) {
        const tex = node.querySelector("annotation")?.textContent?.trim().replace(/\s+/g, " ");
        return node.matches(".display") ? `⟪${tex}⟫` : `⟨${tex}⟩`;
      }
      const inside = [...node.childNodes].map(outline).join("");
      if (node.matches("p")) return node.nextElementSibling ? `${inside}¶` : inside;
      if (node.matches("div, span, thead, tbody")) return inside;
      return `<${node.localName}>${inside}</${node.localName}>`;
    };
    return roots.map(outline);
  });
}

/** An answer that is shown as it was written, or an answer and its outline. */
type Case = string | [string, string];

async function check(app: App, cases: Case[]) {
  const pairs = cases.map((one) => (typeof one === "string" ? [one, one] : one));
  await app.open();
  // Only the latest messages of a conversation are drawn at first.
  for (let from = 0; from < pairs.length; from += 12) {
    const batch = pairs.slice(from, from + 12);
    const messages = batch.flatMap(([content]) => [
      { role: "user", content: "Next" },
      { role: "assistant", content },
    ]);
    await app.pick("Import a conversation", file("chat.json", JSON.stringify({ messages })));
    await expect.poll(() => outlines(app.answers)).toEqual(batch.map(([, shown]) => shown));
  }
}

function shows(app: App, outline: string) {
  return expect.poll(() => outlines(app.text)).toEqual([outline]);
}

/** Asks a question that has one source, and gives the call that writes its answer. */
async function research(app: App, model: Model) {
  await app.begin("Tides");
  await app.following();
  (await model.next()).delegate({ id: "a", agent: "research", input: "Tides" });
  return model.next();
}

test("stars, tildes and underscores that are not emphasis stay", ({ app }) =>
  check(app, [
    "2*3*4 = 24",
    "a*b*c",
    "x**2 + y**2",
    "(a+b)*(c+d)*e",
    "۲*۳*۴",
    "*args and a*b, **kwargs and x**2",
    "COUNT(*) and COUNT(*)",
    "src/**/*.ts and lib/**/*.js or *.*",
    "5~10 days or 20~30 hours, ~one~",
    "__init__.py, __main__, x.__foo__ and __bar__()",
    ["**2*3*4** and *a*", "<strong>2*3*4</strong> and <em>a</em>"],
    ["这是**重点**内容", "这是<strong>重点</strong>内容"],
    ["**중요**합니다", "<strong>중요</strong>합니다"],
    ["**کتاب**ها", "<strong>کتاب</strong>ها"],
    ["(**a**) **b c**(d) *e*[1]", "(<strong>a</strong>) <strong>b c</strong>(d) <em>e</em>[1]"],
    ["[**a**](https://example.com)", "<a><strong>a</strong></a>"],
    ["~~old~~ __bold__ _it_", "<del>old</del> <strong>bold</strong> <em>it</em>"],
    ["**5%**~**9%**", "<strong>5%</strong>~<strong>9%</strong>"],
    ["`2*3*4 __init__.py`", "<code>2*3*4 __init__.py</code>"],
  ]));

test("backslashes, brackets, entities and cells that are not markup stay", ({ app }) =>
  check(app, [
    raw`C:\Users\_me\.config\*.txt and C:\.git`,
    raw`C:\Program Files (x86)\.app`,
    raw`\\server\share\$Recycle.Bin and \\host`,
    raw`..\src\_a_\#1 and \d+\.\d+`,
    ["C:\\temp\\\nnext", "C:\\temp\\<br>next"],
    [raw`\*a\* 1\. C:\\Users\\me`, raw`*a* 1. C:\Users\me`],
    "[1]: something",
    '[Note]: careful "now"',
    "m[1][2], a[i](x), vec![1](y) and [file](notes.md)",
    "<std::vector> and <T>",
    "?a=1&copy=1 &copyright; <code> a<b &copy=1",
    ["&copy; &amp; &#65;", "© & A"],
    ["[1]: https://example.com", "[1]: <a>https://example.com</a>"],
    ["m[i][1] [1] [it][1]\n\n[1]: https://example.com", "m[i][1] [1] <a>it</a>"],
    ["[see a[i](x)](https://example.com)", "<a>see a[i](x)</a>"],
    ["<div>\nline\n</div>", "<div><br>line<br></div>"],
    [
      "| a | b |\n|---|---|\n| 1 | 2 | 3 | **4** |\n| `x|y` | `p\\|q` |",
      "<table><tr><th>a</th><th>b</th></tr><tr><td>1</td><td>2 | 3 | <strong>4</strong></td></tr>" +
        "<tr><td><code>x|y</code></td><td><code>p|q</code></td></tr></table>",
    ],
  ]));

test("a list keeps its numbers, and a link its address", async ({ app, model }) => {
  const address = "https://example.com/a*b*c/__init__.py?x=1&copy=2";
  await app.begin("List");
  await model.answer(`3. a\n7. b\n2. c\n\n[link](${address}) ${address}`);
  await app.answered("link");
  const read = (selector: string, name: string) =>
    app.text
      .locator(selector)
      .evaluateAll((all, key) => all.map((one) => one.getAttribute(key)), name);
  expect(await read("li", "value")).toEqual(["3", "7", "2"]);
  expect(await read("a", "href")).toEqual([address, address]);
});

test("formulas are typeset wherever they stand", ({ app }) =>
  check(app, [
    [raw`\(a_1 * b_2\), $x^2$, $$y$$ and \[z = 1\]`, "⟨a_1 * b_2⟩, ⟨x^2⟩, ⟪y⟫ and ⟪z = 1⟫"],
    ["Sum:\n$$\na\n\n- b\n+ c\n=\n1. d\n$$\nafter", "Sum:<br>⟪a - b + c = 1. d⟫after"],
    [
      "\\[\n\\begin{matrix}a \\\\[2pt]\n\nb\\end{matrix}\n\\]",
      raw`⟪\begin{matrix}a \\[2pt] b\end{matrix}⟫`,
    ],
    ["So $$\nx = 1\n$$", "So ⟪x = 1⟫"],
    [
      "1. One\n   \\[\n   a\n   - b\n   \\]\n2. Two",
      "<ol><li>One<br>⟪a - b⟫</li><li>Two</li></ol>",
    ],
    ["> $$\n> a\n>\n> > b\n> $$", "<blockquote>⟪a > b⟫</blockquote>"],
    ["| $|x|$ |\n|---|", "<table><tr><th>⟨|x|⟩</th></tr></table>"],
    ["## **$a*b$** $c*d$", "<h2><strong>⟨a*b⟩</strong> ⟨c*d⟩</h2>"],
    [raw`H$_2$O, the $n$th, $\$5$ and $5 or $x$`, raw`H⟨_2⟩O, the ⟨n⟩th, ⟨\$5⟩ and $5 or ⟨x⟩`],
    ["设$x$为", "设⟨x⟩为"],
    [raw`$\nope{a_1}*b*$ but $x$`, raw`$\nope{a_1}*b*$ but ⟨x⟩`],
    [raw`\[ x \] \(AB\)`, "⟪x⟫ ⟨AB⟩"],
  ]));

test("prices, variables, escaped brackets and code are not formulas", async ({ app, page }) => {
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  await check(app, [
    "$5 and $10",
    "$5-$10",
    "US$5 or US$10",
    "5$/10$",
    "$HOME and $PATH",
    "$HOME/$USER:$MY_DIR/$X $(a)/$(b)",
    "One is $$ and the other $$, from $ to $$$",
    ["- A: $$\n- B: $$", "<ul><li>A: $$</li><li>B: $$</li></ul>"],
    ["| $$ | $$ |\n|---|---|", "<table><tr><th>$$</th><th>$$</th></tr></table>"],
    [raw`\[1\] \[sic\] \[1, 2\] \[x\] \$a\$`, "[1] [sic] [1, 2] [x] $a$"],
    [raw`\[citation needed\]`, "[citation needed]"],
    ["`$x$` `$a` b$", "<code>$x$</code> <code>$a</code> b$"],
    ["~~~\n$$\nx^2\n$$\n~~~", "<pre><code>$$x^2$$</code></pre>"],
    ["    $x^2$", "<pre><code>$x^2$</code></pre>"],
  ]);
  expect(requests.filter((url) => /typeset|katex/i.test(url))).toEqual([]);
});

test("an unfinished formula is shown as written until it is whole", async ({ app, model }) => {
  await app.begin("Derive");
  const call = await model.next();
  const steps = [
    ["$x$ costs $5-$", "⟨x⟩ costs $5-$"],
    ["9 `$y$ z", "⟨x⟩ costs $5-$9 `$y$ z"],
  ];
  for (const [said, shown] of steps) {
    call.say(said);
    await shows(app, shown);
  }
  const start = "⟨x⟩ costs $5-$9 <code>$y$ z</code>¶";
  call.say("`\n\n\\[\n\\{a\\} *b*\n\n- c\n\n+ d\n\ne");
  await shows(app, `${start}\\[\\{a\\} *b*- c+ de`);
  call.say("\n\\]\n\nThen $\\{\\pi\\} *a*");
  await shows(app, `${start}⟪\\{a\\} *b* - c + d e⟫¶Then $\\{\\pi\\} *a*`);
  const whole = `${start}⟪\\{a\\} *b* - c + d e⟫¶Then ⟨\\{\\pi\\} *a*b⟩¶`;
  call.say("b$\n\n\\[x\\]");
  await shows(app, `${whole}\\[x\\]`);
  call.say(" done").end();
  await shows(app, `${whole}[x] done`);
});

test("an unfinished formula does not turn Persian text round", async ({ app, model }) => {
  await app.begin("Derive");
  (await model.next()).say(raw`پس \(\alpha + \beta + \gamma + x + y`);
  await expect(app.text).toContainText("x + y");
  await expect(app.text.locator("p")).toHaveCSS("direction", "rtl");
  await expect(app.text.locator(".math")).toHaveCSS("direction", "ltr");
});

test("a long answer is not cut within a formula", async ({ app, model }) => {
  const blocks = "Then\n\n$$\na\n\n- b\n\n+ c\n$$\n\n".repeat(300);
  const paragraph = raw`So \(a. b = c\) is 2*3*4. `.repeat(400);
  const table = `| $|x|$ |\n|---|\n${"| $|y|$ 2*3*4 |\n".repeat(400)}`;
  await app.configure({ limits: { maxOutputTokens: 60_000 } });
  await app.begin("At length");
  await model.answer(`${blocks}${paragraph}\n\n${table}\nThe end.`);
  await app.answered("The end.");
  await expect(app.text.locator(".display.typeset")).toHaveCount(300);
  await expect(app.text.locator("p .typeset:not(.display)")).toHaveCount(400);
  await expect(app.text.locator("td .typeset")).toHaveCount(400);
  await expect(app.text.locator("li, em, .math:not(.typeset)")).toHaveCount(0);
});

test("a formula is readable if the typesetter cannot be fetched", async ({
  app,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/ERR_FAILED/);
  await page.route("**/typeset-*.js", (route) => route.abort());
  const failed = page.waitForEvent("requestfailed");
  await check(app, [raw`So \(a_1 *b* \{c\}\) holds`]);
  await failed;
});

test("maths reads left to right in Persian, and scrolls on a phone", async ({
  app,
  model,
  page,
}) => {
  const wide = Array.from({ length: 14 }, (_, at) => `a_{${at}}x^{${at}}`).join(" + ");
  await page.setViewportSize({ width: 390, height: 844 });
  await app.begin("Formulas");
  await model.answer(
    [
      raw`اگر $\alpha - \beta = \frac{\gamma}{\delta}$ باشد، پس \(f(x) < 1\) است.`,
      raw`$$\text{سرعت متوسط} = \frac{d}{t} \tag{1}$$`,
      `$$${wide}$$`,
      raw`The root $\sqrt{b^2 - 4ac}$ of $f$ and $\sum_{i=1}^n y_j$ sit on the line, as does $\dfrac{p}{q}$. A wide one: $\left(${wide}\right)$`,
      raw`\[\color{blue}\int_0^\infty \color{black} e^{-x^2}dx = \colorbox{yellow}{half}\begin{pmatrix}1&2\\3&4\end{pmatrix}\]`,
      raw`And $\nope{x}$ is the end.`,
    ].join("\n\n"),
  );
  await app.answered("the end.");
  await expect(app.text.locator(".typeset")).toHaveCount(10);
  await page.evaluate(() => document.fonts.ready);
  const persian = app.text.locator("p").first();
  await expect(persian).toHaveCSS("direction", "rtl");
  const left = async (letter: string) =>
    (await persian.locator(".katex-html").getByText(letter).boundingBox())?.x ?? Number.NaN;
  expect(await left("α")).toBeLessThan(await left("β"));
  const scrolling = app.text.locator(".math[tabindex]");
  await expect(scrolling).toHaveCount(2);
  await inspect(page, "formulas-phone");
  await scrolling.first().press("ArrowRight");
  await expect.poll(() => scrolling.first().evaluate((box) => box.scrollLeft)).toBeGreaterThan(0);
  await page.setViewportSize({ width: 1280, height: 800 });
  await inspect(page, "formulas");
});

test("only the brackets that the server names are citations", async ({ app, model, page }) => {
  const call = await research(app, model);
  const plain = '😀 argv[1], [1, 2], {"ids": [1]} and m[1][2] stay';
  call.say(`${plain}\r\n\r\n😀 **Tides**[cite:1] rise [cite:1](twice) daily`);
  await shows(app, `${plain}¶😀 <strong>Tides</strong>[1] rise [1](twice) daily`);
  call.end();
  const cited = `${plain}¶😀 <strong>Tides</strong>‹1› rise ‹1›(twice) daily`;
  await shows(app, cited);
  await page.reload();
  await shows(app, cited);
  await app.text.getByRole("button").last().hover();
  await expect(page.locator(".passage")).toContainText(model.page.extract);
});

test("a citation is never a link, and shows as written in code, maths and labels", async ({
  app,
  page,
}) => {
  const site = "https://example.com";
  const cases = [
    [`[1](${site}) so![1](${site})`, `‹1›(<a>${site}</a>) so!‹1›(<a>${site}</a>)`],
    [`[1]: ${site}`, `‹1›: <a>${site}</a>`],
    [`${site}/a.[1][1]`, `<a>${site}/a</a>.‹1›‹1›`],
    ["`a[1]` $b[1]$ $\\nope[1]$", "<code>a[1]</code> ⟨b[1]⟩ $\\nope[1]$"],
    [`[see [1]](${site}/[1] "[1]")`, "<a>see [1]</a>"],
    ["<div>[1]</div>", "<div>‹1›</div>"],
    ["[2] [11] [1 x", "[2] [11] [1 x"],
    ["```[1]\n[1]\n```", "<pre><code>[1]</code></pre>"],
  ];
  const answer = cases.map(([written]) => written).join("\n\n");
  // The server would cite in few of these places, so its reply is replaced by one with every offset.
  const citedAt = Array.from({ length: answer.length + 5 }, (_, at) => at);
  const sources = [{ n: 1, title: "Tides", passage: "They follow the Moon.", citedAt }];
  await page.route("**/api/search-ai", (route) => route.fulfill({ json: { answer, sources } }));
  await app.open("/search");
  await page.getByRole("searchbox").fill("Tides");
  await app.button("Ask your history").click();
  const text = page.locator(".markdown");
  await expect.poll(() => outlines(text)).toEqual([cases.map(([, shown]) => shown).join("¶")]);
  expect(await text.evaluate(({ outerHTML }) => /[\p{Cs}\ufffd]/u.test(outerHTML))).toBe(false);
});

test("the reader keeps their place when a long answer's sources arrive", async ({
  app,
  model,
  page,
}) => {
  const call = await research(app, model);
  const lines = Array.from({ length: 300 }, (_, at) => `Line ${at} follows the Moon [cite:1].`);
  call.say(`${lines.join("\n\n")}\n\nThe end.`);
  await expect(app.text).toContainText("The end.");
  const line = app.text.getByText("Line 150 ");
  await line.evaluate((element) => {
    element.scrollIntoView({ block: "center" });
    return new Promise((scrolled) => addEventListener("scroll", scrolled, true));
  });
  call.end();
  await expect(app.text.getByRole("button")).toHaveCount(300);
  await expect(line).toBeInViewport();
  await expect(page.locator(".answer p").filter({ hasText: "Line 150 " })).toHaveCount(1);
});
