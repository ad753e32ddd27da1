import * as fc from "fast-check";

/** Seeded, so that a run is the same every time. `TAILRACE_SEEDS` multiplies the number of cases. */
export function holds(arbitraries, check, runs = 500) {
  const numRuns = runs * Number(process.env.TAILRACE_SEEDS ?? 1);
  return fc.assert(
    fc.asyncProperty(...arbitraries, async (...values) => void (await check(...values))),
    { seed: 1, numRuns },
  );
}

export const textOf = (pieces, maxLength = 12) => fc.string({ unit: fc.constantFrom(...pieces), maxLength });

/** Heavy in the characters that some format treats specially. */
export const awkwardText = fc.oneof(
  textOf([..."a1 ,|\"'\\\r\n\t\0Nn%é😀{}", "\\N", "\u2028"]),
  fc.string({ unit: "binary", maxLength: 80 }),
);

/** What `work` gives, or the name of the error if it is one of those expected. */
export function orRefused(work, expected = "Refusal") {
  try {
    return work();
  } catch (error) {
    if (error.name !== expected) throw error;
    return expected;
  }
}
