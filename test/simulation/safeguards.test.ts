import { expect, test } from "vitest";
import { SAFEGUARDS } from "./safeguards.ts";
import { failureWithout, sourceWithout } from "./take-out.ts";

test("each safeguard names one place in the source", () => {
  for (const name of Object.keys(SAFEGUARDS)) expect.soft(() => sourceWithout(name)).not.toThrow();
});

test.each(["shard checkpoint", "conditional commit", "whole transactions", "key splitting"])(
  "the simulation fails without the safeguard '%s'",
  async (name) => expect(await failureWithout(name)).toMatch(/^seed \d+: AssertionError/),
);
