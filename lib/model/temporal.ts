/**
 * Canonical date and time text to and from numbers. The calendar is the proleptic Gregorian one, as in MySQL.
 * An instant is whole seconds and microseconds apart, because their sum can pass 2^53.
 */

export const SECONDS_PER_DAY = 86_400;
export const MICROS_PER_SECOND = 1_000_000;
const DAYS_PER_ERA = 146_097;
/** From 0000-03-01, where the calendar's 400-year cycle begins, to 1970-01-01. */
const EPOCH_DAY = 719_468;

const TWO_DIGITS = Array.from({ length: 100 }, (_, value) => String(value).padStart(2, "0"));

/** Days since 1970-01-01 of the date that `text` starts with; `undefined` for a zero or impossible date. */
export function dateToDays(text: string): number | undefined {
  return daysSince1970(digitsAt(text, 0, 4), digitsAt(text, 5, 2), digitsAt(text, 8, 2));
}

/** The same for a cell's bytes. */
export function daysAt(bytes: Buffer, at: number): number | undefined {
  return daysSince1970(pairAt(bytes, at) * 100 + pairAt(bytes, at + 2), pairAt(bytes, at + 5), pairAt(bytes, at + 8));
}

/** As `datetimeToSeconds`, for a cell's bytes. */
export function secondsAt(bytes: Buffer, at: number): number | undefined {
  return secondsSince1970(daysAt(bytes, at), pairAt(bytes, at + 11), pairAt(bytes, at + 14), pairAt(bytes, at + 17));
}

function secondsSince1970(days: number | undefined, hour: number, minute: number, second: number): number | undefined {
  if (days === undefined || !(hour < 24 && minute < 60 && second < 60)) return undefined;
  return days * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second;
}

function daysSince1970(year: number, month: number, day: number): number | undefined {
  if (!(month >= 1 && month <= 12 && day >= 1 && day <= daysInMonth(year, month))) return undefined;
  const marchYear = month > 2 ? year : year - 1;
  const leapDays = Math.floor(marchYear / 4) - Math.floor(marchYear / 100) + Math.floor(marchYear / 400);
  return marchYear * 365 + leapDays + Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 1 - EPOCH_DAY;
}

/** For the years 0 to 9999. */
export function daysToDate(days: number): string {
  const { year, month, day } = civilDate(days);
  return `${TWO_DIGITS[Math.floor(year / 100)]}${TWO_DIGITS[year % 100]}-${TWO_DIGITS[month]}-${TWO_DIGITS[day]}`;
}

function civilDate(days: number): { year: number; month: number; day: number } {
  const era = Math.floor((days + EPOCH_DAY) / DAYS_PER_ERA);
  const dayOfEra = days + EPOCH_DAY - era * DAYS_PER_ERA;
  const leapDays = Math.floor(dayOfEra / 1460) - Math.floor(dayOfEra / 36_524) + Math.floor(dayOfEra / 146_096);
  const yearOfEra = Math.floor((dayOfEra - leapDays) / 365);
  const dayOfYear = dayOfEra - (365 * yearOfEra + Math.floor(yearOfEra / 4) - Math.floor(yearOfEra / 100));
  const marchMonth = Math.floor((5 * dayOfYear + 2) / 153);
  const day = dayOfYear - Math.floor((153 * marchMonth + 2) / 5) + 1;
  const month = ((marchMonth + 2) % 12) + 1;
  return { year: era * 400 + yearOfEra + (month > 2 ? 0 : 1), month, day };
}

/** Whole seconds since 1970, reading a datetime as UTC; `undefined` for a zero date, or an impossible date or time. */
export function datetimeToSeconds(text: string): number | undefined {
  return secondsSince1970(dateToDays(text), digitsAt(text, 11, 2), digitsAt(text, 14, 2), digitsAt(text, 17, 2));
}

export function datetimeToMicros(text: string): bigint | undefined {
  const seconds = datetimeToSeconds(text);
  return seconds === undefined ? undefined : BigInt(seconds) * 1_000_000n + BigInt(fractionMicros(text));
}

/** Without a fraction: append `fractionText`. */
export function secondsToDatetime(seconds: number): string {
  const days = Math.floor(seconds / SECONDS_PER_DAY);
  return `${daysToDate(days)} ${clockText(seconds - days * SECONDS_PER_DAY)}`;
}

/** Of a time in ISO 8601; 0 for anything else, and for one before 1970. */
export function unixMsOf(text: string): number {
  // Date.parse takes February 30 for a day in March.
  return datetimeToSeconds(text) === undefined ? 0 : Math.max(Date.parse(text) || 0, 0);
}

/** Signed microseconds of a TIME. */
export function timeToMicros(text: string): number {
  const start = text.startsWith("-") ? 1 : 0;
  const colon = text.indexOf(":");
  const seconds =
    digitsAt(text, start, colon - start) * 3600 + digitsAt(text, colon + 1, 2) * 60 + digitsAt(text, colon + 4, 2);
  const micros = seconds * MICROS_PER_SECOND + fractionMicros(text);
  return start === 0 ? micros : 0 - micros;
}

export function microsToTime(micros: number, scale: number | undefined): string {
  const size = Math.abs(micros);
  const clock = clockText(Math.floor(size / MICROS_PER_SECOND));
  return (micros < 0 ? "-" : "") + clock + fractionText(size % MICROS_PER_SECOND, scale);
}

/** The part after the point of a datetime or a time. */
export function fractionMicros(text: string): number {
  const start = text.lastIndexOf(".") + 1;
  return start === 0 ? 0 : digitsAt(text, start, text.length - start) * 10 ** (6 - (text.length - start));
}

/** `.530` for a scale of 3, nothing for 0. Where the scale is unknown, trailing zeros are left out. */
export function fractionText(micros: number, scale: number | undefined): string {
  if (scale === 0 || (scale === undefined && micros === 0)) return "";
  const text = `.${String(micros).padStart(6, "0")}`;
  return scale === undefined ? text.replace(/0+$/, "") : text.slice(0, scale + 1);
}

function clockText(seconds: number): string {
  const hours = Math.floor(seconds / 3600);
  return `${TWO_DIGITS[hours] ?? hours}:${TWO_DIGITS[Math.floor(seconds / 60) % 60]}:${TWO_DIGITS[seconds % 60]}`;
}

function daysInMonth(year: number, month: number): number {
  if (month === 2) return year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 29 : 28;
  return month === 4 || month === 6 || month === 9 || month === 11 ? 30 : 31;
}

function digitsAt(text: string, start: number, count: number): number {
  let value = 0;
  for (let at = start; at < start + count; at++) value = value * 10 + text.charCodeAt(at) - 48;
  return value;
}

function pairAt(bytes: Buffer, at: number): number {
  return ((bytes[at] as number) - 48) * 10 + (bytes[at + 1] as number) - 48;
}
