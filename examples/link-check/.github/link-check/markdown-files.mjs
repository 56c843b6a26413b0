export const isMarkdown = (path) => /\.(md|markdown)$/i.test(path);
