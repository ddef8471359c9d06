package llamatest

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
)

// tinyModel returns a GGUF file of a one-layer llama with seeded random weights.
func tinyModel() []byte {
	const width, hidden uint64 = 32, 64
	const typeU32, typeI32, typeF32, typeText, typeArray uint32 = 4, 5, 6, 8, 9
	const normal, unknown, control, rawByte int32 = 1, 2, 3, 6
	tokens, kinds := []any{"<unk>", "<s>", "</s>"}, []int32{unknown, control, control}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, rawByte)
	}
	for _, letter := range "▁abcdefghijklmnopqrstuvwxyz" {
		tokens, kinds = append(tokens, string(letter)), append(kinds, normal)
	}
	count, random := uint64(len(tokens)), rand.New(rand.NewPCG(1, 1))

	// Each tensor's size is a multiple of GGUF's alignment of 32 bytes.
	var index []byte
	var weights []float32
	tensor := func(name string, shape ...uint64) {
		index = put(index, name+".weight", uint32(len(shape)), shape, uint32(0), uint64(4*len(weights)))
		if len(shape) == 1 {
			weights = append(weights, slices.Repeat([]float32{1}, int(width))...)
			return
		}
		for range shape[0] * shape[1] {
			weights = append(weights, float32(random.NormFloat64()*0.05))
		}
	}
	tensor("token_embd", width, count)
	tensor("output", width, count)
	// One channel is always on, so that the last layer can favour letters and the stop token.
	for row := range count {
		weights[row*width], weights[(count+row)*width] = 5, -2
		if kinds[row] == normal || tokens[row] == "</s>" {
			weights[(count+row)*width] = 2
		}
	}
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		tensor(name, width)
	}
	for _, name := range []string{"q", "k", "v", "output"} {
		tensor("blk.0.attn_"+name, width, width)
	}
	tensor("blk.0.ffn_gate", width, hidden)
	tensor("blk.0.ffn_up", width, hidden)
	tensor("blk.0.ffn_down", hidden, width)

	const version, tensors, fields = 3, 12, 11
	file := put([]byte("GGUF"), uint32(version), uint64(tensors), uint64(fields),
		"general.architecture", typeText, "llama",
		"llama.context_length", typeU32, uint32(32768),
		"llama.embedding_length", typeU32, uint32(width),
		"llama.feed_forward_length", typeU32, uint32(hidden),
		"llama.block_count", typeU32, uint32(1),
		"llama.attention.head_count", typeU32, uint32(2),
		"llama.attention.layer_norm_rms_epsilon", typeF32, float32(1e-5),
		"tokenizer.ggml.model", typeText, "llama",
		"tokenizer.ggml.scores", typeArray, typeF32, count, make([]float32, count),
		"tokenizer.ggml.token_type", typeArray, typeI32, count, kinds,
		"tokenizer.ggml.tokens", typeArray, typeText, count)
	file = append(put(file, tokens...), index...)
	return put(file, make([]byte, -len(file)&31), weights)
}

// put appends values as GGUF has them: little-endian, and a string after its length.
func put(to []byte, values ...any) []byte {
	for _, value := range values {
		if text, ok := value.(string); ok {
			to, value = put(to, uint64(len(text))), []byte(text)
		}
		to, _ = binary.Append(to, binary.LittleEndian, value) // Only a value of no fixed size fails.
	}
	return to
}
