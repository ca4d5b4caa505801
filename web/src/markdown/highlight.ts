import hljs from "highlight.js/lib/core";
import { languageOf } from "./decorate";
import { LONG_CODE } from "./parts";

const GRAMMARS = {
  "bash sh shell zsh console": () => import("highlight.js/lib/languages/bash"),
  "c h": () => import("highlight.js/lib/languages/c"),
  "cpp c++ cc hpp": () => import("highlight.js/lib/languages/cpp"),
  "csharp cs c#": () => import("highlight.js/lib/languages/csharp"),
  css: () => import("highlight.js/lib/languages/css"),
  "diff patch": () => import("highlight.js/lib/languages/diff"),
  "dockerfile docker": () => import("highlight.js/lib/languages/dockerfile"),
  "go golang": () => import("highlight.js/lib/languages/go"),
  "ini toml": () => import("highlight.js/lib/languages/ini"),
  java: () => import("highlight.js/lib/languages/java"),
  "javascript js jsx mjs": () => import("highlight.js/lib/languages/javascript"),
  "json jsonc": () => import("highlight.js/lib/languages/json"),
  "kotlin kt": () => import("highlight.js/lib/languages/kotlin"),
  "makefile make": () => import("highlight.js/lib/languages/makefile"),
  "markdown md": () => import("highlight.js/lib/languages/markdown"),
  php: () => import("highlight.js/lib/languages/php"),
  "powershell ps1": () => import("highlight.js/lib/languages/powershell"),
  "python py": () => import("highlight.js/lib/languages/python"),
  r: () => import("highlight.js/lib/languages/r"),
  "ruby rb": () => import("highlight.js/lib/languages/ruby"),
  "rust rs": () => import("highlight.js/lib/languages/rust"),
  sql: () => import("highlight.js/lib/languages/sql"),
  swift: () => import("highlight.js/lib/languages/swift"),
  "typescript ts tsx": () => import("highlight.js/lib/languages/typescript"),
  "xml html svg": () => import("highlight.js/lib/languages/xml"),
  "yaml yml": () => import("highlight.js/lib/languages/yaml"),
};

/** Colours a code block, fetching only its own language's grammar. */
export async function highlight(code: Element) {
  const [language, text] = [languageOf(code), code.textContent ?? ""];
  const load = Object.entries(GRAMMARS).find(([names]) => names.split(" ").includes(language))?.[1];
  if (!load || text.length > LONG_CODE) return;
  const grammar = (await load()).default;
  if (!hljs.listLanguages().includes(language)) hljs.registerLanguage(language, grammar);
  code.innerHTML = hljs.highlight(text, { language, ignoreIllegals: true }).value;
}
