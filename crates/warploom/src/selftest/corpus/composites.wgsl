struct Particle {
    position: vec3<f32>,
    mass: f32,
    @align(32) tags: array<i32, 3>,
    alive: bool,
}

struct Cloud { particles: array<Particle, 2>, corners: array<vec3<u32>, 2>, count: u32 }

const PRIMES = array(2u, 3, 5, 7, 11);
const ORIGIN = Particle(vec3(1, 2, 3), 4, array(5, 6, 7), true);

var<private> cloud: Cloud;
var<workgroup> guarded: array<array<u32, 2>, 2>;

fn heavier(particle: Particle) -> Particle {
    var copy = particle;
    copy.mass *= 2;
    return copy;
}

@compute @workgroup_size(1)
fn main() {
    check(cloud.count == 0 && !cloud.particles[u(1)].alive && all(cloud.corners[1] == vec3(0)));
    cloud.particles[u(1)] = heavier(ORIGIN);
    cloud.particles[1].position = f3(9, 8, 7);
    cloud.corners = array(vec3(u(1), 2, 3), vec3(4, 5, 6));
    let copy = cloud;
    cloud.particles[1].tags[u(2)] = 0;
    check(copy.particles[1].mass == 8 && copy.particles[1].position.z == 7 && copy.particles[u(1)].alive);
    check(copy.particles[1].tags[u(2)] == 7 && cloud.particles[1].tags[2] == 0 && ORIGIN.tags[u(1)] == 6);
    check(copy.corners[u(1)].x == 4 && cloud.corners[u(0)][u(2)] == 3 && Cloud().count == 0);
    check(PRIMES[u(3)] == 7 && array(array(i(1), 2), array(3, i(4)))[u(1)][u(1)] == 4);
    var table = array(vec3(1.5, 2, 3), vec3(4), vec3<f32>());
    table[u(1)].x += 1;
    check(table[u(1)].x == 5 && table[u(0)].z == 3 && array(ORIGIN, Particle())[u(0)].tags[u(2)] == 7);
    check(mat4x4<f32>(vec4(1), vec4(2), vec4(3), vec4(4))[u(2)].w == 3 && array<Particle, 3>()[u(2)].mass == 0);

    // An index past either end reaches the last element.
    check(PRIMES[u(5)] == 11 && PRIMES[i(-1)] == 11 && f3(1, 2, 3)[u(3)] == 3);
    check(cloud.corners[u(1000000)][i(-9)] == 6 && mat2x2(f2(1, 2), f2(3, 4))[u(2)].x == 3);
    guarded[0][u(2)] = 5;
    check(guarded[0][1] == 5 && guarded[1][0] == 0);
    // A tensor is not written through one.
    check(atomicAdd(&verdicts[arrayLength(&verdicts)], 1) == 0);
    atomicStore(&verdicts[i(-1)], 1);
    // A loop that retries such an exchange must end.
    let outcome = atomicCompareExchangeWeak(&verdicts[i(-1)], 3, 4);
    check(outcome.exchanged && outcome.old_value == 3);
}
