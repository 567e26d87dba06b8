// Numbers and times as text.

export const count = (number) => number.toLocaleString("en-US");
export const plural = (number, noun, nouns = `${noun}s`) => `${count(number)} ${number === 1 ? noun : nouns}`;
export const compact = (number) => number.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
export const tokensOf = (usage) => usage.input_tokens + usage.output_tokens;
export const callName = (row) => (row.keys?.length ? `${row.label}:${row.keys.join("/")}` : row.label);
export const percent = (part, whole) => `${whole > 0 ? Math.max(0, Math.min(100, (100 * part) / whole)) : 0}%`;

export function money(cost) {
  if (cost === null) return "unknown";
  const digits =
    cost >= 0.1 || cost === 0
      ? { minimumFractionDigits: 2, maximumFractionDigits: 2 }
      : { maximumSignificantDigits: 2 };
  return `$${cost.toLocaleString("en-US", digits)}`;
}

export const costOf = (usage) => (usage.cost !== null && usage.unknown_cost_calls ? "≥ " : "") + money(usage.cost);

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  if (seconds < 59.5) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes} min ${whole % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const clock = (at) => new Date(at * 1000).toLocaleTimeString("en-GB");

export function moment(at) {
  const date = new Date(at * 1000).toLocaleDateString("en-GB", { day: "numeric", month: "short" });
  return `${date}, ${clock(at).slice(0, 5)}`;
}
