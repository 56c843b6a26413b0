const MARKER = /<!-- work-queue:[\w:.-]{1,200} -->/g;

/** A comment that GitHub doesn't show. `parts` are made of letters, digits, "_", "." and "-". */
export function markerOf(...parts: (string | number)[]): string {
  return `<!-- work-queue:${parts.join(':')} -->`;
}

export function markersIn(text: string): string[] {
  return text.match(MARKER) ?? [];
}

export function withMarkers(text: string, markers: readonly string[]): string {
  return [text, markers.join('\n')].filter(Boolean).join('\n\n');
}

/** Removes markers. What is left of one, or what the removal joins into one, becomes visible text. */
export function stripMarkers(text: string): string {
  return text.replace(MARKER, '').replaceAll('<!-- work-queue:', '&lt;!-- work-queue:');
}
