import type { Api } from "../api/types";
import { numberOrNull } from "../ui/Field";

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
    limits: Object.fromEntries(
      Object.keys(config.limits ?? {}).map((name) => [name, numberOrNull(field(name))]),
    ),
    models: Object.fromEntries(ROLES.map((role) => [role, readRole(role, field)])),
    prices: Object.fromEntries(priceRows(config).flatMap((_, row) => readPrice(row, field))),
  };
  const known = Object.fromEntries(
    Object.keys(edited).map((key) => [key, config[key as keyof Config]]),
  );
  return difference(known, edited) ?? {};
}

function readRole(role: string, field: Read) {
  const model = field(`${role}.model`).trim() || null;
  const maxOutputTokens = numberOrNull(field(`${role}.cap`));
  const effort = field(`${role}.effort`) || null;
  return maxOutputTokens === null && !effort ? model : { model, maxOutputTokens, effort };
}

function readPrice(row: number, field: Read): [string, Api["Price"]][] {
  const model = field(`price.${row}.model`).trim();
  const [input, output] = [field(`price.${row}.input`), field(`price.${row}.output`)];
  return model ? [[model, { input: Number(input), output: Number(output) }]] : [];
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
