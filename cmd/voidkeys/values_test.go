package main

import "testing"

func TestSizesReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]size{
		"0": 0, "4096": 4096, "12B": 12, "64KiB": 65536, "8MiB": 8388608, "8 mib": 8388608,
		"1GiB": 1073741824, "500kB": 500000, "8MB": 8000000,
	} {
		var got, again size
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q gave %d, %v; want %d", text, got, err, want)
		}
		if err := again.UnmarshalText([]byte(want.String())); err != nil || again != want {
			t.Errorf("%d prints as %s, which reads as %d, %v", want, want, again, err)
		}
	}
	for _, text := range []string{"", "MiB", "-1", "1.5MiB", "8M", "1,000", "9999999999GiB", "99999999999999999999"} {
		if err := new(size).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
