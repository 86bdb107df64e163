"""JavaScript and TypeScript projects on Node.js."""
