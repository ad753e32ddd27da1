/** `npm run differential -- [first seed] [how many]`. */
import { seeds } from "../support/random.ts";
import { ProducerFailed } from "./debezium.ts";
import { startLaboratory } from "./differential.ts";

const [first = 1, count = 200] = process.argv.slice(2).map(Number);
const laboratory = await startLaboratory();
const outcomes = { passed: 0, failed: 0, "not run": 0 };
try {
  for (const seed of seeds(count, first)) {
    try {
      const { faults, compared, marked, folder } = await laboratory.run(seed);
      outcomes[faults.length === 0 ? "passed" : "failed"]++;
      console.log(`seed ${seed}: ${faults.length === 0 ? `${compared} compared, ${marked} marked` : `see ${folder}`}`);
      for (const fault of faults) console.log(`  ${fault}`);
    } catch (error) {
      if (!(error instanceof ProducerFailed)) throw error;
      outcomes["not run"]++;
      console.log(`seed ${seed}: Debezium failed. ${error.message}`);
    }
  }
} finally {
  await laboratory.stop({ keepFiles: outcomes.failed > 0 });
}
console.log(outcomes);
process.exitCode = outcomes.failed > 0 ? 1 : 0;
