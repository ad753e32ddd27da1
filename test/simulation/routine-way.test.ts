/** routine.ts restates when admission has nothing to do. A rule that is added to admission alone shows here. */
import { afterEach, expect, test, vi } from "vitest";
import { Routine } from "../../lib/transform/routine.ts";
import { seeds } from "../support/random.ts";
import { simulate } from "./simulate.ts";

afterEach(() => vi.restoreAllMocks());

test("simulated histories give their sinks the same bytes with the routine way and without it", async () => {
  let routineChanges = 0;
  for (const seed of seeds(60, 1)) {
    const take = vi.spyOn(Routine.prototype, "take");
    const expected = await simulate(seed);
    for (const [at, [, start]] of take.mock.calls.entries()) routineChanges += take.mock.results[at].value - start;
    take.mockImplementation((_, start) => start);
    expect(await simulate(seed), `seed ${seed}`).toEqual(expected);
    take.mockRestore();
  }
  expect(routineChanges).toBeGreaterThan(100);
});
