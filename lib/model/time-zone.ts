import { datetimeToSeconds, SECONDS_PER_DAY, secondsToDatetime } from "./temporal.ts";

/** Moves canonical datetime text between UTC and one zone. Fractions and zero dates are left as they are. */
export interface TimeZone {
  readonly isUtc: boolean;
  fromUtc(text: string): string;
  /** A time that occurs twice, when clocks go back, is taken to be the first, as MySQL does. */
  toUtc(text: string): string;
}

const UTC_NAME = /^(?:(?:Etc\/)?(?:UTC|GMT)|Z|[+-]00:00)$/i;
const OFFSET = /^(?:GMT)?([+-])(\d\d):(\d\d)(?::(\d\d))?$/;
const WHOLE_SECONDS_LENGTH = "2024-05-25 05:09:29".length;

/** `name` is an IANA name or an offset such as `+08:00`. Anything else throws a RangeError. */
export function timeZone(name: string): TimeZone {
  if (UTC_NAME.test(name)) return { isUtc: true, fromUtc: (text) => text, toUtc: (text) => text };
  const fixed = offsetSeconds(name);
  const offsetAt = fixed === undefined ? namedOffsets(name) : () => fixed;
  return {
    isUtc: false,
    fromUtc: (text) => shifted(text, (utc) => utc + offsetAt(utc)),
    toUtc: (text) =>
      shifted(text, (local) => {
        const [before, after] = [offsetAt(local - SECONDS_PER_DAY), offsetAt(local + SECONDS_PER_DAY)];
        return local - (offsetAt(local - before) !== before && offsetAt(local - after) === after ? after : before);
      }),
  };
}

function shifted(text: string, shift: (seconds: number) => number): string {
  const seconds = datetimeToSeconds(text);
  return seconds === undefined ? text : secondsToDatetime(shift(seconds)) + text.slice(WHOLE_SECONDS_LENGTH);
}

function offsetSeconds(text: string): number | undefined {
  const [, sign, hours, minutes, seconds = 0] = OFFSET.exec(text) ?? [];
  if (!sign) return undefined;
  return (sign === "-" ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

/** Asking Intl is slow, so it is asked once for each midnight, and for single instants only on days of change. */
function namedOffsets(name: string): (utc: number) => number {
  const format = new Intl.DateTimeFormat("en-US", { timeZone: name, timeZoneName: "longOffset" });
  const ask = (utc: number) => offsetSeconds(format.format(utc * 1000).split(" ")[1] ?? "") ?? 0;
  const midnights = new Map<number, number>();
  const atMidnight = (day: number) => {
    const offset = midnights.get(day) ?? ask(day * SECONDS_PER_DAY);
    midnights.set(day, offset);
    return offset;
  };
  return (utc) => {
    const day = Math.floor(utc / SECONDS_PER_DAY);
    const offset = atMidnight(day);
    return offset === atMidnight(day + 1) ? offset : ask(utc);
  };
}
