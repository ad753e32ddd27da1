/** Checks settings against a schema, and words what is wrong for the person who wrote them. */
import * as z from "zod";
import { refuse } from "./refuse.ts";
import { suggestion } from "./suggest.ts";

export type Settings = Record<string, unknown>;

export function isTable(value: unknown): value is Settings {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** A TOML table in which an unknown key is an error with a suggestion. */
export function table<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => `unknown key "${key}".${suggestion(key, Object.keys(shape))}`).join(" ")
        : "expected a table",
  });
}

/** `placeOf` says where the user wrote a top-level key. Values are never quoted back: one could be a secret. */
export function check<Schema extends z.ZodType>(
  schema: Schema,
  settings: unknown,
  placeOf: (key: string) => string = (key) => key,
): z.output<Schema> {
  const result = schema.safeParse(settings, { error: wording });
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path: [key, ...rest], message }) => {
    if (key === undefined) return message;
    const steps = rest.map((step) => (typeof step === "number" ? `, entry ${step + 1}` : `: ${String(step)}`));
    return `${placeOf(String(key))}${steps.join("")}: ${message}`;
  });
  return refuse(problems.join("\n"));
}

function wording(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "this is required";
  if (issue.code !== "invalid_value") return undefined;
  const choices = issue.values.map(String);
  return `expected one of ${choices.join(", ")}.${suggestion(String(issue.input), choices)}`;
}
