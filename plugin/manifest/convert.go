package manifest

import "encoding/json"

// Convert fills a typed resource from an object. It goes through JSON, since apimachinery's
// converter passes by the decoder of a string type, and so refuses a size that is written as a number.
func Convert(object map[string]any, into any) error {
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
