(** * What is out of reach of a move that is less than [lower], in units

    A move is measured column by column in its unit of change. So in Hölder's inequality the normal
    of a half-space is multiplied by the units, and a column that cannot move counts for nothing. *)

From KNN Require Export Radius.
Local Open Scope Z_scope.

Definition is_frozen (side : interval) : bool :=
  match side with (Some low, Some high) => low =? high | _ => false end.

Definition free_units (claim : vote_radius) : list Z :=
  map2 (fun side u => if is_frozen side then 0 else Zpos u) (bounds (bracket claim)) (units claim).

(** Whether no move of less than [r] gains [gain] along [normal], which is over [e]. *)
Definition outgains (p : norm) (r : Q) (normal : list Z) (e : positive) : Q -> bool :=
  let m := metric_of p in
  let most := ((size (metric_of (dual p)) normal # unit_of m e 0) * as_score m r)%Q in
  fun gain => (0 <? Qnum gain) && Qle_bool most (as_score m gain).

(** How far each column is from the farther of its bounds, if all have both. *)
Definition corner (stated : radius) : option (list Z) :=
  if forallb (fun side : interval => match side with (Some _, Some _) => true | _ => false end)
             (bounds stated)
  then Some (map2 (fun (side : interval) a =>
                     match side with (Some low, Some high) => Z.max (a - low) (high - a) | _ => 0 end)
                  (bounds stated) (centre stated))
  else None.

(** Whether by the triangle inequality a row that scores [a] from the centre stays nearer than one
    that scores [b]. For squared distances this is a coarse test that only saves time:
    whatever passes it passes [is_refuted] too. *)
Definition stays_nearer (d : positive) (claim : vote_radius) : Z -> Z -> bool :=
  let stated := bracket claim in
  let w := free_units claim in
  let e := units_over claim in
  match lower stated with
  | Some r =>
      match ranked_in claim with
      | L2 => let slack := (6 * (signed_square r * (size Euclidean w # e * e)))%Q in
              fun a b => is_below slack (b - 4 * a # d * d)
      | L1 => let is_enough := outgains (moved_in stated) r w e in
              fun a b => is_enough (b - a # 2 * d)
      | Linf => let longest := (r * (size Chebyshev w # e))%Q in
                fun a b => (a <? b) && Qle_bool longest (b - a # 2 * d)
      end
  | None =>
      match corner stated with
      | Some gaps =>
          let longest := size (metric_of (ranked_in claim)) gaps in
          fun a b => match ranked_in claim with
                     | L2 => 4 * a + 6 * longest <? b
                     | _ => a + 2 * longest <? b
                     end
      | None => fun _ _ => false
      end
  end.

(** Whether no point in reach is in the half-space, which if [strict] leaves out its boundary. *)
Definition is_refuted (d : positive) (claim : vote_radius) (w : list Z) (h : half_space)
    (strict : bool) : bool :=
  let stated := bracket claim in
  let gain := inner (fst h) (centre stated) - snd h in
  let normal := map2 Z.mul (fst h) w in
  match lower stated with
  | Some r => outgains (moved_in stated) r normal (d * units_over claim) (gain # d * d)
  | None => is_out_of_reach d stated h
  end || strict && (0 <=? gain) && forallb (Z.eqb 0) normal.

(** Whether the point [y] over [d] is within [upper] of the centre. *)
Definition is_within_units (d : positive) (claim : vote_radius) (y : list Z) (upper : Q) : bool :=
  let p := moved_in (bracket claim) in
  let gaps := map2 (fun gap u => Z.abs gap # u) (map2 Z.sub (centre (bracket claim)) y) (units claim) in
  let limit := as_score (metric_of p) (upper * (Zpos d # units_over claim)) in
  match p with
  | L2 => Qle_bool (fold_right Qplus 0%Q (map (fun gap => gap * gap)%Q gaps)) limit
  | L1 => Qle_bool (fold_right Qplus 0%Q gaps) limit
  | Linf => Qle_bool 0 limit && forallb (fun gap => Qle_bool gap limit) gaps
  end.
