/** Recognises an object of strings whatever the order of its members: TiCDC shuffles `mysqlType` in every message. */
import { hashText } from "../../base/hash.ts";
import { type Memory, Phrases } from "./phrases.ts";
import {
  CLOSE_BRACE,
  COMMA,
  input,
  OPEN_BRACE,
  parse,
  QUOTE,
  skipByte,
  skipColon,
  skipSpace,
  skipString,
  skipValue,
} from "./scanner.ts";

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
  private readonly whole = new Phrases<Dictionary>();
  private readonly members = new Phrases<Member>();
  private readonly byHash = new Map<number, { members: readonly Member[]; dictionary: Dictionary }>();
  private readonly memory: Memory;
  private readings = 0;

  constructor(memory: Memory) {
    this.memory = memory;
  }

  /** Any other value than an object of strings gives `undefined`. */
  read(start: number): Dictionary | undefined {
    const phrase = this.whole.find(start);
    if (phrase) {
      this.end = start + phrase.length;
      return phrase.meaning;
    }
    const dictionary = input[start] === OPEN_BRACE ? this.readMembers(start) : undefined;
    if (!dictionary) this.end = skipValue(start, 1);
    return dictionary;
  }

  private readMembers(start: number): Dictionary | undefined {
    const reading = ++this.readings;
    const members: Member[] = [];
    let hash = 0;
    let at = start;
    do {
      at = skipSpace(at + 1);
      const phrase = this.members.find(at) ?? this.learnMember(at);
      if (!phrase) return undefined;
      members.push(phrase.meaning);
      phrase.meaning.seenIn = reading;
      hash ^= phrase.meaning.hash;
      at = skipSpace(at + phrase.length);
    } while (input[at] === COMMA);
    this.end = skipByte(at, CLOSE_BRACE);

    const known = this.byHash.get(hash);
    if (known?.members.length === members.length && known.members.every(({ seenIn }) => seenIn === reading)) {
      return known.dictionary;
    }
    const dictionary = new Map(members.map(({ name, value }) => [name, value]));
    if (dictionary.size < members.length) return undefined;
    this.byHash.set(hash, { members, dictionary });
    this.whole.add(start, this.end, dictionary, this.memory);
    return dictionary;
  }

  private learnMember(start: number) {
    if (input[start] !== QUOTE) return undefined;
    const nameEnd = skipString(start);
    const valueStart = skipSpace(skipColon(nameEnd));
    if (input[valueStart] !== QUOTE) return undefined;
    const end = skipString(valueStart);
    const [name, value] = [parse(start, nameEnd) as string, parse(valueStart, end) as string];
    return this.members.add(
      start,
      end,
      { name, value, hash: hashText(`${name}:${value}`) >> 1, seenIn: 0 },
      this.memory,
    );
  }
}
