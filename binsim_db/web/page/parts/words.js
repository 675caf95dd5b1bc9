// Numbers and values as people read them.

export const number = (value) => value.toLocaleString("en");

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** Only a perfect score reads 100%, and only nothing at all reads 0%. */
export function percent(share) {
  if (share == null) return "–";
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(share * 100)}%`;
}

export function valueText(value) {
  if (value == null) return "";
  if (Array.isArray(value)) return value.map(valueText).join(", ");
  return value.constructor === Object ? JSON.stringify(value) : String(value);
}

export const fileSize = (bytes) =>
  bytes < 1e6 ? `${number(Math.ceil(bytes / 1e3))} kB` : `${number(Math.round(bytes / 1e5) / 10)} MB`;
