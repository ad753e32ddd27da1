/** A thread has one kernel, so its decoders share what that has learned of rows and dictionaries. */
import { parseGtid } from "../../model/gtid.ts";
import { unixMsOf } from "../../model/temporal.ts";
import { DictionaryReader } from "./dictionaries.ts";
import { Layouts } from "./images.ts";
import type { PairingLearner } from "./kernel.ts";
import { Scanner } from "./scanner.ts";
import { TextPool } from "./texts.ts";

export interface Knowledge {
  readonly scanner: Scanner;
  readonly pool: TextPool;
  readonly layouts: Layouts;
  readonly dictionaries: DictionaryReader;
  /** By the number of their recipe. */
  readonly pairingLearners: PairingLearner[];
}

let current: Knowledge;

/** Once its pool is full, all is forgotten and learned again. So ask only between records. */
export function knowledge(): Knowledge {
  if (current && !current.pool.isFull) return current;
  const scanner =
    current?.scanner ??
    new Scanner({
      learnMember: (trie, layout, at) => current.layouts.learnMember(trie, layout, at),
      readDictionary: (at) => current.dictionaries.read(at),
      dictionaryEnd: () => current.dictionaries.end,
      learnPairing: (recipe, ...rest) => (current.pairingLearners[recipe] as PairingLearner)(...rest),
      parseGtid: (start, end) => parseGtid(`${current.scanner.bytes.toString("latin1", start, end)}0`) ?? Number.NaN,
      parseTime: (start, end) => unixMsOf(current.scanner.parse(start, end) as string),
    });
  scanner.kernel.forgetAll();
  const pool = new TextPool(scanner);
  current = {
    scanner,
    pool,
    layouts: new Layouts(scanner, pool),
    dictionaries: new DictionaryReader(scanner, pool),
    pairingLearners: [],
  };
  return current;
}
