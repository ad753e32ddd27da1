/** Recognises an object of strings whatever the order of its members: TiCDC shuffles `mysqlType` in every message. */
import { hashText } from "../../base/hash.ts";
import { CLOSE_BRACE, COMMA, OPEN_BRACE, QUOTE } from "../syntax.ts";
import type { Scanner } from "./scanner.ts";
import { type TextPool, TextTrie } from "./text-trie.ts";

export type Dictionary = ReadonlyMap<string, string>;

interface Member {
  readonly name: string;
  readonly value: string;
  readonly hash: number;
  /** The number of the last reading that met it. */
  seenIn: number;
}

export class DictionaryReader {
  /** Where the last value read ends. */
  end = 0;
  /** Each dictionary as it was first written, which is how most producers write it every time. */
  private readonly whole = new TextTrie<Dictionary>();
  private readonly members = new TextTrie<Member>();
  private readonly byHash = new Map<number, { members: readonly Member[]; dictionary: Dictionary }>();
  private readonly pool: TextPool;
  private readonly scanner: Scanner;
  private readings = 0;

  constructor(scanner: Scanner, pool: TextPool) {
    this.scanner = scanner;
    this.pool = pool;
  }

  /** Any other value than an object of strings gives `undefined`. */
  read(start: number): Dictionary | undefined {
    const { scanner } = this;
    const match = this.whole.find(scanner, start);
    if (match) {
      this.end = start + match.length;
      return match.meaning;
    }
    const dictionary = scanner.bytes[start] === OPEN_BRACE ? this.readMembers(start) : undefined;
    if (!dictionary) this.end = scanner.skipValue(start, 1);
    return dictionary;
  }

  private readMembers(start: number): Dictionary | undefined {
    const { scanner } = this;
    const reading = ++this.readings;
    const members: Member[] = [];
    let hash = 0;
    let at = start;
    do {
      at = scanner.skipSpace(at + 1);
      const match = this.members.find(scanner, at) ?? this.learnMember(at);
      if (!match) return undefined;
      members.push(match.meaning);
      match.meaning.seenIn = reading;
      hash ^= match.meaning.hash;
      at = scanner.skipSpace(at + match.length);
    } while (scanner.bytes[at] === COMMA);
    this.end = scanner.skipByte(at, CLOSE_BRACE);

    const known = this.byHash.get(hash);
    if (known?.members.length === members.length && known.members.every(({ seenIn }) => seenIn === reading)) {
      return known.dictionary;
    }
    const dictionary = new Map(members.map(({ name, value }) => [name, value]));
    if (dictionary.size < members.length) return undefined;
    this.byHash.set(hash, { members, dictionary });
    this.whole.add(start, this.end, dictionary, this.pool);
    return dictionary;
  }

  private learnMember(start: number) {
    const { scanner } = this;
    if (scanner.bytes[start] !== QUOTE) return undefined;
    const nameEnd = scanner.skipString(start);
    const valueStart = scanner.skipSpace(scanner.skipColon(nameEnd));
    if (scanner.bytes[valueStart] !== QUOTE) return undefined;
    const end = scanner.skipString(valueStart);
    const [name, value] = [scanner.parse(start, nameEnd) as string, scanner.parse(valueStart, end) as string];
    return this.members.add(start, end, { name, value, hash: hashText(`${name}:${value}`) >> 1, seenIn: 0 }, this.pool);
  }
}
