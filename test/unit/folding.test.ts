/** A queue's stored batches hold repeated text once, and give back the very bytes that were written. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ByteWriter } from "../../lib/base/bytes.ts";
import { FoldingWriter, Unfolder } from "../../lib/sinks/queue/folding.ts";

const TEXTS = ["", "é", "types ".repeat(50)].map((text) => Buffer.from(text));

test("batches unfold to what a plain writer holds, whatever was wound back", () => {
  const piece = fc.oneof(fc.constantFrom(...TEXTS), fc.string({ maxLength: 300, size: "max" }));
  const message = fc.record({ pieces: fc.array(piece), isRefused: fc.boolean() });
  fc.assert(
    fc.property(fc.array(fc.array(message)), (batches) => {
      const [folding, unfolder] = [new FoldingWriter(), new Unfolder()];
      for (const batch of batches) {
        const plain = new ByteWriter();
        for (const { pieces, isRefused } of batch) {
          const start = folding.length;
          for (const out of isRefused ? [folding] : [folding, plain]) {
            out.text("header");
            for (const one of pieces) typeof one === "string" ? out.text(one) : out.repeat(one);
          }
          if (isRefused) folding.windBack(start);
        }
        expect(folding.unfoldedLength).toBe(plain.length);
        expect(unfolder.unfold(folding.take()).equals(plain.view())).toBe(true);
      }
    }),
  );
});

test("a text that comes a thousand times is stored once", () => {
  const out = new FoldingWriter();
  for (let count = 0; count < 1000; count++) out.repeat(TEXTS[2]);
  expect(out.take().length).toBeLessThan(2400);
});
