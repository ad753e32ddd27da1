/** Option values as TOML gives them, or as the text of a URI's query. */
import * as z from "zod";
import { tsoAt } from "../model/position.ts";

const MS_PER_UNIT: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION_PART = /(\d+(?:\.\d+)?)(ms|s|m|h|d)/g;

export const flag = z.union([z.boolean(), z.stringbool()], { error: "expected true or false" });

export const integer = z
  .union([z.int(), z.bigint(), z.string().regex(/^-?\d+$/)], { error: "expected a whole number" })
  .transform(Number);

/** Go's notation, as in TiCDC (`500ms`, `1m30s`), plus `d` for days. Gives milliseconds. */
export const duration = z
  .string({ error: 'expected a duration such as "5s"' })
  .regex(new RegExp(`^(0|(${DURATION_PART.source})+)$`), { error: 'expected a duration such as "5s" or "1m30s"' })
  .transform((text) =>
    [...text.matchAll(DURATION_PART)].reduce(
      (ms, [, count, unit]) => ms + Number(count) * (MS_PER_UNIT[unit ?? ""] ?? 0),
      0,
    ),
  );

/** A TSO, or a time with its offset such as `2026-01-31T09:00:00Z`. Gives a TSO. */
export const timestamp = z.union(
  [
    z.union([z.int(), z.bigint(), z.string().regex(/^\d+$/)]).pipe(
      z.coerce
        .bigint<string | number | bigint>()
        .min(0n)
        .lt(1n << 64n),
    ),
    z
      .preprocess((value) => (value instanceof Date ? value.toISOString() : value), z.iso.datetime({ offset: true }))
      .transform((text) => tsoAt(Date.parse(text))),
  ],
  { error: "expected a TSO, or a time with its zone such as 2026-01-31T09:00:00Z" },
);
