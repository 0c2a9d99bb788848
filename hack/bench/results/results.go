// Package results keeps the benchmark's readings in a JSON file that partial runs add to.
package results

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const version = 1

// File is the latest readings of each figure on each broker.
type File struct {
	Version int     `json:"version"`
	Runs    []Run   `json:"runs"`
	Entries []Entry `json:"entries"`
}

// Run is one use of the benchmark.
type Run struct {
	Started time.Time `json:"started"`
	Command string    `json:"command"`
	Commit  string    `json:"commit"`
	Machine string    `json:"machine"`
}

// Entry is one figure on one broker.
type Entry struct {
	Figure string `json:"figure"`
	Broker string `json:"broker"`
	// Run is when the Run that measured it started.
	Run      time.Time `json:"run"`
	Readings []Reading `json:"readings,omitempty"`
	// Error says why the row failed. Its readings are then not to be trusted.
	Error string `json:"error,omitempty"`
}

// Reading is one measurement. Value is in the figure's unit, and the rest is optional.
type Reading struct {
	Value float64 `json:"value"`
	// CPU and ClientCPU are the broker's and the load generator's microseconds per message.
	CPU       float64 `json:"cpu,omitempty"`
	ClientCPU float64 `json:"clientCPU,omitempty"`
	// Memory is the broker's resident MiB.
	Memory float64 `json:"memory,omitempty"`
	Note   string  `json:"note,omitempty"`
}

// Median takes the median of each field by itself, and the last note.
func (e Entry) Median() Reading {
	median := func(field func(Reading) float64) float64 {
		values := e.sorted(field)
		return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
	}
	return Reading{
		Value:     median(value),
		CPU:       median(func(r Reading) float64 { return r.CPU }),
		ClientCPU: median(func(r Reading) float64 { return r.ClientCPU }),
		Memory:    median(func(r Reading) float64 { return r.Memory }),
		Note:      e.Readings[len(e.Readings)-1].Note,
	}
}

// Range is the lowest and the highest value.
func (e Entry) Range() (low, high float64) {
	values := e.sorted(value)
	return values[0], values[len(values)-1]
}

func value(r Reading) float64 { return r.Value }

func (e Entry) sorted(field func(Reading) float64) []float64 {
	values := make([]float64, len(e.Readings))
	for i, reading := range e.Readings {
		values[i] = field(reading)
	}
	slices.Sort(values)
	return values
}

// Load reads a file. One that does not exist is empty.
func Load(path string) (*File, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &File{}, nil
	} else if err != nil {
		return nil, err
	}
	file := &File{}
	if err := json.Unmarshal(data, file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if file.Version != version {
		return nil, fmt.Errorf("%s has version %d, and only %d can be read", path, file.Version, version)
	}
	return file, nil
}

// Save replaces the file at path in one step.
func (f *File) Save(path string) error {
	f.Version = version
	data, err := json.MarshalIndent(f, "", " ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(data, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Find returns a figure's entry for a broker.
func (f *File) Find(figure, broker string) (Entry, bool) {
	if i := f.index(figure, broker); i >= 0 {
		return f.Entries[i], true
	}
	return Entry{}, false
}

func (f *File) index(figure, broker string) int {
	return slices.IndexFunc(f.Entries, func(e Entry) bool { return e.Figure == figure && e.Broker == broker })
}

// Merge adds another file's entries. Of two for the same figure and broker it keeps
// the later, never the better.
func (f *File) Merge(other *File) {
	for _, entry := range other.Entries {
		if i := f.index(entry.Figure, entry.Broker); i < 0 {
			f.Entries = append(f.Entries, entry)
		} else if !entry.Run.Before(f.Entries[i].Run) {
			f.Entries[i] = entry
		}
	}
	slices.SortFunc(f.Entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Figure, b.Figure), cmp.Compare(a.Broker, b.Broker))
	})
	runs := slices.DeleteFunc(append(f.Runs, other.Runs...), func(run Run) bool {
		return !slices.ContainsFunc(f.Entries, func(e Entry) bool { return e.Run.Equal(run.Started) })
	})
	slices.SortFunc(runs, func(a, b Run) int { return a.Started.Compare(b.Started) })
	f.Runs = slices.CompactFunc(runs, func(a, b Run) bool { return a.Started.Equal(b.Started) })
}
