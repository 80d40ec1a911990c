// Structs of vectors, a struct of parameters with a matrix, and a pointer parameter.
struct Particle { place: vec2f, velocity: vec2f }
struct Params { turn: mat2x2f, step: f32, bounce: u32 }

var<uniform> params: Params;
var<storage, read_write> particles: array<Particle>;

fn advance(particle: ptr<function, Particle>) {
    (*particle).velocity = params.turn * (*particle).velocity;
    (*particle).place += params.step * (*particle).velocity;
}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var particle = particles[id.x];
    advance(&particle);
    switch params.bounce {
        case 1u: { particle.place = abs(particle.place); }
        default: {}
    }
    particles[id.x] = particle;
}
