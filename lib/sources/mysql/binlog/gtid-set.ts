import { ByteWriter } from "../../../base/bytes.ts";
import { countWhile } from "../../../base/search.ts";

const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/;
const TAG = /^[a-z_]\w{0,31}$/;
const INTERVAL = /^(\d{1,19})(?:-(\d{1,19}))?$/;
const MARIADB = /^(\d{1,10})-(\d{1,10})-(\d{1,20})$/;
const TAGGED_FORMAT = 1n;

/** Both ends count. */
type Interval = [first: bigint, last: bigint];

/**
 * The transactions that a server has executed, or that have been read from it. MySQL lists them all. MariaDB names
 * the last one of each domain, which stands for those with lower numbers too.
 */
export class GtidSet {
  /** Sorted intervals that do not touch, by `uuid` or `uuid:tag`. */
  private readonly sources = new Map<string, Interval[]>();
  private readonly domains = new Map<number, { server: number; sequence: bigint }>();

  /** Reads `@@gtid_executed` or `@@gtid_binlog_pos`. */
  static parse(text: string): GtidSet {
    const set = new GtidSet();
    for (const part of text.split(",")) if (part.trim()) set.addPart(part.trim().toLowerCase());
    return set;
  }

  get isEmpty(): boolean {
    return this.sources.size + this.domains.size === 0;
  }

  add(gtid: string): void {
    const colon = gtid.lastIndexOf(":");
    const last = this.sources.get(gtid.slice(0, colon))?.at(-1);
    // Nearly always it is the next number of a known source.
    if (last && String(last[1] + 1n) === gtid.slice(colon + 1)) last[1]++;
    else this.addPart(gtid.toLowerCase());
  }

  has(gtid: string): boolean {
    return this.contains(GtidSet.parse(gtid));
  }

  contains(other: GtidSet): boolean {
    for (const [source, intervals] of other.sources) {
      const ours = this.sources.get(source) ?? [];
      for (const [first, last] of intervals) {
        const around = ours[firstReaching(ours, last)];
        if (!around || around[0] > first) return false;
      }
    }
    for (const [domain, { server, sequence }] of other.domains) {
      const ours = this.domains.get(domain);
      // The same number from another server is another transaction.
      if (!ours || ours.sequence < sequence || (ours.sequence === sequence && ours.server !== server)) return false;
    }
    return true;
  }

  clone(): GtidSet {
    return GtidSet.parse(this.toString());
  }

  /** As the server prints it, without line breaks. */
  toString(): string {
    const byUuid = new Map<string, string>();
    for (const [source, intervals] of this.sortedSources()) {
      const uuid = source.slice(0, 36);
      const ranges = intervals.map(([first, last]) => (first === last ? `:${first}` : `:${first}-${last}`));
      byUuid.set(uuid, (byUuid.get(uuid) ?? uuid) + source.slice(36) + ranges.join(""));
    }
    const domains = [...this.domains].sort(([a], [b]) => a - b);
    return [...byUuid.values(), ...domains.map(([id, last]) => `${id}-${last.server}-${last.sequence}`)].join(",");
  }

  /** As MySQL's COM_BINLOG_DUMP_GTID takes it. Only a set with tags has the form that older servers do not know. */
  encode(): Buffer {
    const sources = this.sortedSources();
    const tagged = sources.some(([source]) => source.includes(":"));
    const out = new ByteWriter();
    const number = (value: bigint) => {
      out.reserve(8);
      out.length = out.bytes.writeBigUInt64LE(value, out.length);
    };
    const count = BigInt(sources.length);
    number(tagged ? (TAGGED_FORMAT << 56n) | (count << 8n) | TAGGED_FORMAT : count);
    for (const [source, intervals] of sources) {
      const [uuid = "", tag = ""] = source.split(":");
      out.append(Buffer.from(uuid.replaceAll("-", ""), "hex"));
      if (tagged) out.byte(tag.length << 1);
      out.text(tag);
      number(BigInt(intervals.length));
      for (const [first, last] of intervals) {
        number(first);
        number(last + 1n);
      }
    }
    return out.view();
  }

  private sortedSources(): [string, Interval[]][] {
    return [...this.sources].sort(([a], [b]) => (a < b ? -1 : 1));
  }

  private addPart(part: string): void {
    const [, domain, server, sequence] = MARIADB.exec(part) ?? [];
    if (sequence) {
      this.domains.set(Number(domain), { server: Number(server), sequence: BigInt(sequence) });
      return;
    }
    const malformed = () => new RangeError(`"${part.slice(0, 100)}" is not a set of GTIDs.`);
    const [uuid = "", ...pieces] = part.split(":").map((piece) => piece.trim());
    if (!UUID.test(uuid)) throw malformed();
    let source = uuid;
    for (const piece of pieces) {
      const [, first, last = first] = INTERVAL.exec(piece) ?? [];
      if (TAG.test(piece)) source = `${uuid}:${piece}`;
      else if (!first || !last || BigInt(first) < 1n || BigInt(last) < BigInt(first)) throw malformed();
      else this.addInterval(source, BigInt(first), BigInt(last));
    }
  }

  private addInterval(source: string, first: bigint, last: bigint): void {
    const intervals = this.sources.get(source) ?? [];
    this.sources.set(source, intervals);
    const from = firstReaching(intervals, first - 1n);
    const merged: Interval = [first, last];
    let to = from;
    for (let next = intervals[to]; next && next[0] <= last + 1n; next = intervals[++to]) {
      if (next[0] < merged[0]) merged[0] = next[0];
      if (next[1] > merged[1]) merged[1] = next[1];
    }
    intervals.splice(from, to - from, merged);
  }
}

/** The index of the first interval that ends at or after `number`. */
function firstReaching(intervals: readonly Interval[], number: bigint): number {
  return countWhile(intervals.length, (at) => (intervals[at] as Interval)[1] < number);
}
