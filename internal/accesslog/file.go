package accesslog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes bounds a line. A longer one is unreadable, and is never held in memory.
const MaxLineBytes = 1 << 20

const bufferBytes = 64 << 10

var errLong = fmt.Errorf("is longer than %d MiB", MaxLineBytes>>20)

// Log is one input, plain or compressed with gzip.
type Log struct {
	Name string
	io.Reader
}

// file reads the entries of one log, as they stand in it.
type file struct {
	stream *Stream
	log    Log
	lines  *bufio.Reader
	// line is the number of the last line read, and long gathers one that outgrows the buffer.
	line int64
	long []byte
	done bool
}

func (f *file) open() error {
	raw := bufio.NewReaderSize(f.log, bufferBytes)
	var content io.Reader = raw
	magic, err := raw.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if string(magic) == "\x1f\x8b" {
		if content, err = gzip.NewReader(raw); err != nil {
			return err
		}
	}
	f.lines = bufio.NewReaderSize(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), bufferBytes)
	return nil
}

// next returns nil at the end of the log, and once the stream has failed.
func (f *file) next() *Entry {
	s := f.stream
	if f.lines == nil && !f.done {
		f.fail(f.open())
	}
	for !f.done && s.err == nil {
		line, err := f.readLine()
		f.line++
		place := Place{File: f.log.Name, Line: f.line}
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF):
			// A compressed log that is still being written, or was copied in part.
			f.done = true
			s.Unreadable.add(place, errors.New("is where the compressed data breaks off"))
			return nil
		case errors.Is(err, io.EOF):
			f.done = true
		case err != nil:
			f.fail(err)
			return nil
		}
		if e := s.parse(line, place); e != nil {
			return e
		}
		s.err = s.ctx.Err()
	}
	return nil
}

func (f *file) fail(err error) {
	if err != nil {
		f.done, f.stream.err = true, fmt.Errorf("%s: %w", f.log.Name, err)
	}
}

// readLine returns a line, or enough of it to show that it is too long.
func (f *file) readLine() ([]byte, error) {
	line, err := f.lines.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return trimHole(line), err
	}
	for f.long = f.long[:0]; ; line, err = f.lines.ReadSlice('\n') {
		if len(f.long) <= MaxLineBytes {
			f.long = trimHole(append(f.long, line...))
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return f.long, err
		}
	}
}

// trimHole drops the NULs that begin a log which was truncated under its writer.
func trimHole(line []byte) []byte { return bytes.TrimLeft(line, "\x00") }

// parse returns a line's entry, or notes why it has none.
func (s *Stream) parse(line []byte, place Place) *Entry {
	if len(line) > MaxLineBytes {
		s.Unreadable.add(place, errLong)
		return nil
	}
	// Logs that were joined keep their byte order marks.
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) == 0 {
		return nil
	}
	e, err := s.parser.Parse(line)
	switch {
	case err == nil:
		e.place = place
	case errors.Is(err, ErrNoRequest):
		s.Skipped.add(place, nil)
	default:
		s.Unreadable.add(place, err)
	}
	return e
}
