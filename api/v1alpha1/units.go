package v1alpha1

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Duration is a span of time such as 7d, 1h30m, 90s or 500ms. It stays text, so
// that it always decodes and is never respelled.
// +kubebuilder:validation:MaxLength=40
// +kubebuilder:validation:XValidation:rule="size(self) > 0 && self.matches('^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?([0-9]{1,12}ms)?$') && (self.contains('d') ? int(self.split('d')[0]) : 0) * 86400 + duration('0s' + self.substring(self.indexOf('d') + 1)).getSeconds() <= 315360000",message="must be a duration such as 7d, 1h30m, 90s or 500ms: whole numbers, largest unit first, and at most 3650d in all"
type Duration string

// Milliseconds is the span as AMQP arguments give it.
func (d Duration) Milliseconds() (int64, error) {
	days, rest, found := strings.Cut(string(d), "d")
	if !found {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	whole, daysErr := strconv.ParseUint(days, 10, 16)
	part, restErr := time.ParseDuration(rest)
	if daysErr != nil || restErr != nil || part < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 7d, 1h30m or 500ms", d)
	}
	return int64(whole)*(24*time.Hour).Milliseconds() + part.Milliseconds(), nil
}

// ByteSize is a number of bytes, such as 1048576, 512Mi or 1.5G. Unlike an
// IntOrString it holds numbers past 32 bits, and unlike a Quantity it always decodes.
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:MaxLength=20
// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^([0-9]{1,18}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$')",message="must be a number of bytes, such as 1048576, 512Mi or 1.5G"
type ByteSize string

// UnmarshalJSON takes a number or a string.
func (s *ByteSize) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = ByteSize(data)
	return nil
}

// Bytes is the size as a number.
func (s ByteSize) Bytes() (int64, error) {
	quantity, err := resource.ParseQuantity(string(s))
	if err != nil {
		return 0, fmt.Errorf("%q is not a size such as 512Mi", s)
	}
	return quantity.Value(), nil
}

// Percent is a whole share from 0% to 100%.
// +kubebuilder:validation:MaxLength=4
// +kubebuilder:validation:XValidation:rule="self.matches('^(100|[1-9]?[0-9])%$')",message="must be a whole percentage from 0% to 100%, such as 20%"
type Percent string

// Whole is the number before the sign.
func (p Percent) Whole() (int64, error) {
	digits, signed := strings.CutSuffix(string(p), "%")
	whole, err := strconv.ParseUint(digits, 10, 8)
	if !signed || err != nil || whole > 100 {
		return 0, fmt.Errorf("%q is not a percentage such as 20%%", p)
	}
	return int64(whole), nil
}
