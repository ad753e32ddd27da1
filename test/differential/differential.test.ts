import { expect, test } from "vitest";
import { seeds } from "../support/random.ts";
import { startLaboratory } from "./differential.ts";

test("a lake and a replica equal a real MySQL or are marked, and equal it after a snapshot", async () => {
  const laboratory = await startLaboratory();
  const faults = [];
  try {
    for (const seed of seeds(3)) {
      const result = await laboratory.run(seed);
      faults.push(...result.faults.map((fault) => `${result.folder}: ${fault}`));
      expect(result.marked, "Marks on every table would prove nothing.").toBeLessThan(result.compared / 2);
    }
  } finally {
    await laboratory.stop({ keepFiles: faults.length > 0 });
  }
  expect(faults).toEqual([]);
}, 900_000);
