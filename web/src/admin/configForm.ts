import { Failure } from "../api/http";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { optionalNumber, requiredNumber } from "../ui/numbers";

type Config = Api["Config"];
type Read = (name: string) => string;

export const ROLES = [
  "orchestrator",
  "code",
  "summarizer",
  "report",
  "research",
  "rag",
  "memory",
  "title",
] as const;

export function settingsOf(choice: Api["RoleChoice"] = {}): Api["RoleSettings"] {
  return typeof choice === "string" ? { model: choice } : choice;
}

/** The prices, and a blank row in which to add one. */
export function priceRows({ prices = {} }: Config): [string, Partial<Api["Price"]>][] {
  return [...Object.entries(prices), ["", {}]];
}

/** A merge patch of only what the form changed, so that a limit left alone still follows its default. */
export function changesTo(config: Config, field: Read): unknown {
  const list = (name: string) =>
    field(name)
      .split(/[\s,]+/)
      .filter(Boolean);
  const fallbacks = list("fallbackModels");
  const edited = {
    instructions: field("instructions"),
    allowedModels: list("allowedModels"),
    // An empty list turns fallbacks off, while none at all leaves the deployment's.
    fallbackModels: fallbacks.length > 0 || config.fallbackModels?.length === 0 ? fallbacks : null,
    contextWindows: Object.fromEntries(list("contextWindows").map(readWindow)),
    limits: Object.fromEntries(
      Object.keys(config.limits ?? {}).map((name) => [name, readLimit(name, field)]),
    ),
    models: Object.fromEntries(ROLES.map((role) => [role, readRole(role, field)])),
    prices: Object.fromEntries(
      priceRows(config).flatMap(([stored], row) => readPrice(row, stored, field)),
    ),
  };
  const known = Object.fromEntries(
    Object.keys(edited).map((key) => [key, config[key as keyof Config]]),
  );
  return difference(known, edited) ?? {};
}

function readLimit(name: string, field: Read): number | null {
  const labels: Record<string, string> = t().admin.limitNames;
  return optionalNumber(field(name), { label: labels[name] ?? name, whole: !name.endsWith("Usd") });
}

function readWindow(pair: string): [string, number] {
  const [model = "", tokens = ""] = pair.split("=");
  const label = t().labelled(t().admin.contextWindows, model);
  return [model, requiredNumber(tokens, { label, whole: true, min: 2048 })];
}

function readRole(role: (typeof ROLES)[number], field: Read) {
  const label = t().labelled(t().admin.outputCap, t().admin.modelRoles[role]);
  const model = field(`${role}.model`).trim() || null;
  const maxOutputTokens = optionalNumber(field(`${role}.cap`), { label, whole: true, min: 1 });
  const effort = field(`${role}.effort`) || null;
  return maxOutputTokens === null && !effort ? model : { model, maxOutputTokens, effort };
}

function readPrice(row: number, storedModel: string, field: Read): [string, Api["Price"]][] {
  const model = field(`price.${row}.model`).trim();
  const typed = (side: keyof Api["Price"]) => field(`price.${row}.${side}`).trim();
  if (!model) {
    // Clearing a name removes its price, but a new price without one is a slip.
    const slip = !storedModel && (typed("input") || typed("output"));
    if (slip) throw new Failure(t().problems.unnamedPrice);
    return [];
  }
  // A blank must not pass for 0: a model that is free counts against no dollar budget.
  const amount = (side: keyof Api["Price"]) =>
    requiredNumber(typed(side), { label: t().labelled(t().admin[side], model) });
  return [[model, { input: amount("input"), output: amount("output") }]];
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `undefined` where nothing differs. */
function difference(before: unknown = null, after: unknown = null): unknown {
  if (!isObject(before) || !isObject(after)) {
    return JSON.stringify(before) === JSON.stringify(after) ? undefined : after;
  }
  const changed = Object.keys({ ...before, ...after })
    .map((key) => [key, difference(before[key], after[key])])
    .filter(([, change]) => change !== undefined);
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}
