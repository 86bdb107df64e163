// Gives instrumented code the function that records a statement's run. Every runner's sandbox for
// tests has `process`, and not all have `require`.
'use strict'

const {openSync, writeSync} = require('fs') // bound now, because tests replace them with mocks
const opened = new Map()

process.swtAuditHit = (file, number) => {
  if (!opened.has(file)) opened.set(file, openSync(file, 'a'))
  writeSync(opened.get(file), number + '\n')
}
