import { expect, test } from "vitest";
import { seeds } from "../support/random.ts";
import { simulate } from "./simulate.ts";

test.each([1, 101, 201, 301])("keeps the promises through 100 fault histories from seed %i", async (first) => {
  for (const seed of seeds(100, first))
    await expect(simulate(seed), `npm run simulate -- --first ${seed} --seeds 1`).resolves.toBeInstanceOf(Array);
});

test("a seed replays to the very same bytes", async () => {
  for (const seed of seeds(30)) expect(await simulate(seed)).toEqual(await simulate(seed));
});
