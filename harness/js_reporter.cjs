// Reports the results of Mocha, QUnit or Node's own runner, as one JSON object a line.
// It keeps to the syntax of Node 8.
'use strict'

// Bound now, because tests replace these with mocks. `appendFileSync` would read whatever they
// add to Object.prototype.
const {openSync, writeSync} = require('fs')
const encode = JSON.stringify
const report = openSync(process.env.SWT_AUDIT_REPORT, 'a')
// A limit that was set for a developer's idle machine would fail a test on a busy one.
const SLOWDOWN = 5
const LONGEST_VALUE = 600

function send(event) {
  writeSync(report, encode(event) + '\n')
}

function asJson(value) {
  try {
    const text = encode(value)
    return text.length <= LONGEST_VALUE ? text : ''
  } catch (error) {
    return '' // it has a cycle, or is no data
  }
}

function describe(error) {
  if (!error) return ''
  const kind = typeof error.actual
  const isPlain = kind === 'string' || kind === 'number' || kind === 'boolean'
  const message = String(error.message || error)
  if (typeof error.expected !== kind) return message
  if (isPlain) return `${message}\nexpected: ${encode(error.expected)}\nactual: ${encode(error.actual)}`
  const whole = kind === 'object' && asJson(error.actual)
  return whole ? `${message.slice(0, LONGEST_VALUE)}\nactual value: ${whole}` : message
}

function mocha(runner) {
  const relax = (part) => part.timeout(Math.min(part.timeout() * SLOWDOWN, 2 ** 31 - 1))
  const names = (part) => (part.root ? [] : names(part.parent).concat(part.title))
  const result = (status) => (test, error) =>
    send({
      file: test.file || (test.parent && test.parent.file) || '',
      names: test.parent ? names(test) : [test.title],
      status: test.type === 'hook' ? 'error' : status,
      message: describe(error),
    })
  runner.on('suite', (suite) => suite.bail(false))
  runner.on('test', relax)
  runner.on('pass', result('passed'))
  runner.on('fail', result('failed'))
  runner.on('pending', result('skipped'))
  runner.on('end', () => send({finished: true}))
}

function qunit(runner) {
  runner.on('testEnd', (test) =>
    send({
      names: test.fullName,
      status: test.status === 'todo' ? 'skipped' : test.status,
      message: test.errors.map(describe).join('\n'),
    })
  )
  runner.on('runEnd', () => send({finished: true}))
}

function node() {
  const open = {}
  const transform = (event, _, done) => {
    const test = event.data
    if (event.type === 'test:start') {
      open[test.file] = (open[test.file] || []).slice(0, test.nesting).concat(test.name)
    } else if (event.type === 'test:stderr') {
      process.stderr.write(test.message) // where a file that does not load says why
    } else if (event.type === 'test:pass' || event.type === 'test:fail') {
      const error = test.details.error
      send({
        file: test.file,
        names: (open[test.file] || []).slice(0, test.nesting).concat(test.name),
        status: test.skip || test.todo ? 'skipped' : error ? 'failed' : 'passed',
        message: describe(error && (error.cause || error)),
        is_suite: test.details.type === 'suite',
      })
    }
    done()
  }
  const flush = (done) => {
    send({finished: true})
    done()
  }
  return new (require('stream').Transform)({writableObjectMode: true, transform, flush})
}

const reporters = {mocha: () => mocha, qunit: () => ({init: qunit}), node}
module.exports = reporters[process.env.SWT_AUDIT_RUNNER]()
