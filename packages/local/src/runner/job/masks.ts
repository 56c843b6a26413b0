/** The secrets of one job, in each of the forms that GitHub hides. */
export class Masks {
  private readonly forms = new Set<string>();

  add(secret: string): void {
    for (const value of [secret, ...secret.split(/[\r\n]/).map((line) => line.trim())]) {
      if (value.trim() === '') continue;
      const bytes = Buffer.from(value);
      // Base64 reads differently at each of the three offsets that a secret can have in longer text.
      const base64 = [0, 1, 2].map((offset) => bytes.subarray(offset).toString('base64'));
      const encoded = [JSON.stringify(value).slice(1, -1), encodeURIComponent(bytes.toString()), ...base64];
      for (const form of [value, ...encoded]) if (form !== '') this.forms.add(form);
    }
  }

  /** Secrets that overlap or touch become one `***`, so that no part of either shows. */
  hide(text: string): string {
    const ranges: [start: number, end: number][] = [];
    for (const form of this.forms) {
      for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + 1)) {
        ranges.push([at, at + form.length]);
      }
    }
    let result = '';
    let hiddenUntil = -1;
    for (const [start, end] of ranges.sort((a, b) => a[0] - b[0])) {
      if (start > hiddenUntil) result += `${text.slice(Math.max(hiddenUntil, 0), start)}***`;
      hiddenUntil = Math.max(hiddenUntil, end);
    }
    return result + text.slice(Math.max(hiddenUntil, 0));
  }
}
